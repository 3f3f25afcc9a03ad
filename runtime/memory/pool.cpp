#include "memory/pool.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <new>
#include <ranges>

#include "core/text.hpp"
#include "memory/host_copy.hpp"

namespace trimtab {
namespace {

// Four sizes per power of two, so that similar requests share blocks and at most a fifth of one is wasted.
std::size_t block_bytes(std::size_t bytes) {
  constexpr std::size_t smallest = 64 * kibibyte;
  return bytes <= smallest ? smallest : round_up(bytes, std::bit_floor(bytes) / 4);
}

}  // namespace

Scratch Pool::on_host(std::size_t bytes, Device* device) {
  if (device != nullptr && block_bytes(bytes) <= idle_limit_bytes_) {
    if (Scratch pinned = take({MemoryKind::pinned, device, block_bytes(bytes)})) return pinned;
  }
  if (Scratch pageable = take({MemoryKind::host, nullptr, block_bytes(bytes)})) return pageable;
  throw std::bad_alloc{};
}

Scratch Pool::on_device(std::size_t bytes, Device& device) {
  return take({MemoryKind::device, &device, block_bytes(bytes)});
}

Scratch Pool::take(Block wanted) {
  const std::scoped_lock lock{mutex_};
  const auto found = std::ranges::find_if(std::views::reverse(idle_), [&](const Block& block) {
    return block.kind == wanted.kind && block.device == wanted.device && block.bytes == wanted.bytes;
  });
  if (found != idle_.rend()) {
    wanted.data = found->data;
    idle_bytes_ -= wanted.bytes;
    idle_.erase(std::next(found).base());
    return Scratch{*this, wanted};
  }
  const auto allocate = [&] {
    return wanted.device != nullptr ? wanted.device->allocate(wanted.kind, wanted.bytes)
                                    : static_cast<std::byte*>(std::aligned_alloc(cache_line_bytes, wanted.bytes));
  };
  wanted.data = allocate();
  if (wanted.data == nullptr && !idle_.empty()) {
    trim(0);
    wanted.data = allocate();
  }
  return Scratch{*this, wanted};
}

void Pool::give_back(const Block& block) noexcept {
  const std::scoped_lock lock{mutex_};
  // A block that is too large to keep goes first, so that it does not push out all others.
  idle_.insert(block.bytes > idle_limit_bytes_ ? idle_.begin() : idle_.end(), block);
  idle_bytes_ += block.bytes;
  trim(idle_limit_bytes_);
}

void Pool::trim(std::size_t kept_bytes) noexcept {
  auto block = idle_.begin();
  for (; idle_bytes_ > kept_bytes; ++block) {
    idle_bytes_ -= block->bytes;
    if (block->device != nullptr) {
      block->device->release(block->kind, block->data);
    } else {
      std::free(block->data);
    }
  }
  idle_.erase(idle_.begin(), block);
}

}  // namespace trimtab
