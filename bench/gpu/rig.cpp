#include "bench/gpu/rig.hpp"

#include <chrono>
#include <cstring>

#include "core/error.hpp"
#include "core/text.hpp"
#include "memory/host_copy.hpp"

namespace trimtab::gpu_bench {

Bytes noise(std::size_t bytes, std::uint64_t seed) {
  Bytes data(round_up(bytes, sizeof seed));
  std::uint64_t state = (seed + 1) * 0x9e37'79b9'7f4a'7c15;
  for (std::size_t at = 0; at < bytes; at += sizeof state) {  // xorshift
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    std::memcpy(&data[at], &state, sizeof state);
  }
  data.resize(bytes);
  return data;
}

Device& Rig::kernels() const {
  if (!device_.identity().has_kernels) throw Error{Fault::cannot_run, "trimtab's kernels do not load on this GPU"};
  return device_;
}

std::byte* Rig::allocate(MemoryKind kind, std::size_t bytes) {
  if (kind == MemoryKind::host) return pageable_.emplace_back(bytes).data();
  std::byte* const memory = device_.allocate(kind, bytes);
  if (memory == nullptr) {
    throw Error{Fault::cannot_run, "no room for {} bytes of {} memory", format_bytes(bytes), name(kind)};
  }
  return allocations_.emplace_back(kind, memory).second;
}

std::byte* Rig::holding(MemoryKind kind, const Bytes& content) {
  std::byte* const memory = allocate(kind, content.size());
  copy(memory, content.data(), content.size());
  return memory;
}

void Rig::release_all() noexcept {
  for (const auto& [kind, memory] : allocations_) device_.release(kind, memory);
  allocations_.clear();
  pageable_.clear();
}

void Rig::wait() const {
  const Device::Fence fence = device_.fence();
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes{1};
  while (!device_.reached(fence)) {
    if (std::chrono::steady_clock::now() > deadline) throw Error{Fault::environment, "the GPU was busy for a minute"};
  }
}

void Rig::copy(std::byte* to, const std::byte* from, std::size_t bytes) const {
  device_.copy({to, from, bytes});
  wait();
}

Bytes Rig::read(const std::byte* memory, std::size_t bytes) const {
  Bytes content(bytes);
  copy(content.data(), memory, bytes);
  return content;
}

}  // namespace trimtab::gpu_bench
