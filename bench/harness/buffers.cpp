#include "bench/harness/buffers.hpp"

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

// Flipping a bit keeps the compiler from turning the loop into memcpy.
void store_words(std::byte* to, const std::byte* from, std::size_t bytes, std::uint32_t flipped) {
  const auto* const words = reinterpret_cast<const std::uint32_t*>(from);
  std::transform(words, words + (bytes + 3) / 4, reinterpret_cast<std::uint32_t*>(to),
                 [=](std::uint32_t word) { return word ^ flipped; });
}

}  // namespace

bool Buffers::resize(std::size_t send_size, std::size_t receive_size) {
  has_own_input_ = false;
  send_size_ = send_size;
  receive_size_ = receive_size;
  if (!grow(send_, kind_, send_size) || !grow(receive_, kind_, receive_size)) return false;
  if (!mirrored()) return true;
  const std::size_t source_bytes = source_.bytes;
  if (!grow(send_mirror_, MemoryKind::pinned, send_size) || !grow(receive_mirror_, MemoryKind::pinned, receive_size) ||
      !grow(source_, MemoryKind::device, send_size)) {
    return false;
  }
  if (source_.bytes != source_bytes) {
    store_floats(host_send(), source_.bytes, next_value_);
    copy(source_.memory.get(), host_send(), source_.bytes);
  }
  return true;
}

void Buffers::send_to_host(std::size_t offset, std::size_t bytes) {
  copy(host_send() + offset, send() + offset, bytes);
}

void Buffers::receive_from_host(std::size_t offset, std::size_t bytes) {
  copy(receive() + offset, host_receive() + offset, bytes);
}

void Buffers::rewrite() {
  if (mirrored()) {
    copy_by_kernel(send(), source_.memory.get(), send_size_);
  } else if (has_own_input_) {
    store_words(send(), source_.memory.get(), send_size_, ++rewrites_ % 2);
  } else {
    store_floats(send(), send_size_, ++next_value_);
  }
}

bool Buffers::rewrite_with(const Trial& trial) {
  if (!mirrored() && !grow(source_, MemoryKind::host, send_size_)) return false;
  std::byte* const input = mirrored() ? host_send() : source_.memory.get();
  write_input(trial, {input, send_size_});
  copy(source_.memory.get(), input, send_size_);
  has_own_input_ = true;
  return true;
}

// Copying one half over the other touches every page.
void Buffers::consume() {
  constexpr std::size_t alignment = 16;
  const std::size_t half = (receive_size_ + 2 * alignment - 1) / (2 * alignment) * alignment;
  if (mirrored()) copy_by_kernel(receive() + half, receive(), half);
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
  if (to == from || bytes == 0) return;
  device_->copy({.to = to, .from = from, .row_bytes = bytes});
  wait_for_device();
}

void Buffers::copy_by_kernel(std::byte* to, const std::byte* from, std::size_t bytes) {
  if (bytes == 0 || !device_->identity().has_kernels) {
    copy(to, from, bytes);
    return;
  }
  device_->exchange({.sources = {&from, 1}, .destinations = {&to, 1}, .bytes = bytes});
  wait_for_device();
}

void Buffers::wait_for_device() {
  const Device::Fence fence = device_->fence();
  while (!device_->reached(fence)) {
  }
}

}  // namespace trimtab
