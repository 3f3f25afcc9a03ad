#include "bench/coll/buffers.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "core/text.hpp"

namespace trimtab {
namespace {

constexpr std::size_t smallest_block_bytes = 256 * kibibyte;

// Ordinary stores, as in an application's loop; memset takes a different route through the caches.
void store_floats(std::byte* memory, std::size_t bytes, float value) {
  std::fill_n(reinterpret_cast<float*>(memory), (bytes + sizeof(float) - 1) / sizeof(float), value);
}

}  // namespace

bool Buffers::resize(std::size_t send_size, std::size_t receive_size) {
  send_size_ = send_size;
  receive_size_ = receive_size;
  if (!grow(send_, kind_, send_size) || !grow(receive_, kind_, receive_size)) return false;
  if (!mirrored()) return true;
  const std::size_t source_bytes = kernel_source_.bytes;
  if (!grow(send_mirror_, MemoryKind::pinned, send_size) || !grow(receive_mirror_, MemoryKind::pinned, receive_size) ||
      !grow(kernel_source_, MemoryKind::device, send_size)) {
    return false;
  }
  if (kernel_source_.bytes != source_bytes) {
    store_floats(host_send(), kernel_source_.bytes, next_value_);
    copy(kernel_source_.memory.get(), host_send(), kernel_source_.bytes);
  }
  return true;
}

void Buffers::send_to_host() { copy(host_send(), send(), send_size_); }

void Buffers::receive_from_host() { copy(receive(), host_receive(), receive_size_); }

void Buffers::rewrite() {
  const std::byte* const source = kernel_source_.memory.get();
  std::byte* const destination = send();
  if (!mirrored()) {
    store_floats(destination, send_size_, ++next_value_);
  } else if (device_->identity().has_kernels) {
    device_->exchange({.sources = {&source, 1}, .destinations = {&destination, 1}, .bytes = send_size_});
    wait_for_device();
  } else {
    copy(destination, source, send_size_);
  }
}

void Buffers::prepare(const Trial& trial) {
  write_input(trial, {host_send(), send_size_});
  std::memset(host_receive(), static_cast<int>(poison), receive_size_ + guard_bytes);
  copy(send(), host_send(), send_size_);
  copy(receive(), host_receive(), receive_size_ + guard_bytes);
}

std::optional<std::string> Buffers::inspect(const Trial& trial) {
  rewrite();  // spoils the result of any peer that is still reading this rank's input
  copy(host_receive(), receive(), receive_size_ + guard_bytes);
  return find_fault(trial, {host_receive(), receive_size_ + guard_bytes});
}

bool Buffers::grow(Block& block, MemoryKind kind, std::size_t bytes) {
  bytes = std::max(smallest_block_bytes, bytes - bytes % sizeof(float) + sizeof(float) + guard_bytes);
  if (bytes <= block.bytes) return true;
  block = {};
  if (kind == MemoryKind::host) {
    block.memory = {static_cast<std::byte*>(std::malloc(bytes)), [](std::byte* memory) { std::free(memory); }};
  } else {
    block.memory = {device_->allocate(kind, bytes),
                    [device = device_, kind](std::byte* memory) { device->release(kind, memory); }};
  }
  block.bytes = block.memory ? bytes : 0;
  return block.bytes != 0;
}

void Buffers::copy(std::byte* to, const std::byte* from, std::size_t bytes) {
  if (to == from) return;
  device_->copy({.to = to, .from = from, .row_bytes = bytes});
  wait_for_device();
}

void Buffers::wait_for_device() {
  const Device::Fence fence = device_->fence();
  while (!device_->reached(fence)) {
  }
}

}  // namespace trimtab
