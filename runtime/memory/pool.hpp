// Scratch memory of every kind, kept between calls because pinning and device allocation are slow.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>
#include <utility>

#include "memory/device.hpp"

namespace trimtab {

class Scratch;
class TableCache;

class Pool {
 public:
  // At most `idle_limit_bytes` are kept while not in use, and no single block larger than that is pinned.
  explicit Pool(std::size_t idle_limit_bytes);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  // Pinned for `device` if one is given and the system allows, else pageable. Throws std::bad_alloc.
  Scratch on_host(std::size_t bytes, Device* device = nullptr);
  // Empty if pinning is refused.
  Scratch pinned(std::size_t bytes, Device& device);
  // Empty if the GPU is full.
  Scratch on_device(std::size_t bytes, Device& device);

  TableCache& tables() { return *tables_; }

 private:
  friend class Scratch;

  struct Block {
    MemoryKind kind = MemoryKind::host;
    Device* device = nullptr;
    std::size_t bytes = 0;
    std::byte* data = nullptr;
  };

  struct IdleBlock {
    Block block;
    std::uint64_t since;
  };
  using Shelf = std::deque<IdleBlock>;  // least recently used first

  Shelf& shelf_for(const Block& block) { return shelves_[{block.bytes, block.kind, block.device}]; }
  static void release(const Block& block) noexcept;
  Scratch take(Block wanted);
  void give_back(const Block& block) noexcept;
  void trim(std::size_t kept_bytes) noexcept;

  std::size_t idle_limit_bytes_;
  std::mutex mutex_;
  std::map<std::tuple<std::size_t, MemoryKind, Device*>, Shelf> shelves_;
  std::size_t idle_bytes_ = 0;
  std::uint64_t clock_ = 0;
  std::unique_ptr<TableCache> tables_;
};

// A block of the pool, aligned to a cache line.
class Scratch {
 public:
  Scratch() = default;
  Scratch(Scratch&& other) noexcept : pool_{other.pool_}, block_{std::exchange(other.block_, {})} {}
  Scratch& operator=(Scratch&& other) noexcept {
    std::swap(pool_, other.pool_);
    std::swap(block_, other.block_);
    return *this;
  }
  ~Scratch() {
    if (block_.data != nullptr) pool_->give_back(block_);
  }

  [[nodiscard]] std::byte* data() const { return block_.data; }
  [[nodiscard]] MemoryKind kind() const { return block_.kind; }
  [[nodiscard]] Device* device() const { return block_.device; }
  [[nodiscard]] Pool& pool() const { return *pool_; }
  explicit operator bool() const { return block_.data != nullptr; }

 private:
  friend class Pool;
  Scratch(Pool& pool, const Pool::Block& block) : pool_{&pool}, block_{block} {}

  Pool* pool_ = nullptr;
  Pool::Block block_;
};

}  // namespace trimtab
