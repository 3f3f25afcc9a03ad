// The GPU as the cases use it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "memory/device.hpp"
#include "memory/pool.hpp"

namespace trimtab::gpu_bench {

using Bytes = std::vector<std::byte>;

// The same in every process.
Bytes noise(std::size_t bytes, std::uint64_t seed);

// Owns the buffers of one cell.
class Rig {
 public:
  Rig(Driver& driver, Device& device) : driver_{driver}, device_{device} {}
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig() { release_all(); }

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] Location locate(const std::byte* memory) const { return driver_.locate(memory); }
  [[nodiscard]] Pool& pool() { return pool_; }

  // These throw Fault::cannot_run if the GPU lacks trimtab's kernels, or the memory.
  [[nodiscard]] Device& kernels() const;
  std::byte* allocate(MemoryKind kind, std::size_t bytes);
  std::byte* holding(MemoryKind kind, const Bytes& content);
  void release_all() noexcept;

  // Each returns when the GPU is done, and throws Fault::environment if that takes a minute.
  void wait() const;
  void copy(std::byte* to, const std::byte* from, std::size_t bytes) const;
  [[nodiscard]] Bytes read(const std::byte* memory, std::size_t bytes) const;

 private:
  Driver& driver_;
  Device& device_;
  Pool pool_{0};
  std::vector<Bytes> pageable_;
  std::vector<std::pair<MemoryKind, std::byte*>> allocations_;
};

}  // namespace trimtab::gpu_bench
