#include "transport/arena.hpp"

#include <algorithm>

namespace trimtab {

std::optional<Extent> Arena::take(std::size_t bytes) {
  const auto gap = std::ranges::find_if(free_, [&](const Extent& extent) { return extent.bytes >= bytes; });
  if (gap == free_.end()) return {};
  const Extent taken{gap->offset, bytes};
  *gap = {taken.end(), gap->bytes - bytes};
  if (gap->bytes == 0) free_.erase(gap);
  return taken;
}

void Arena::give_back(Extent extent) {
  auto next = std::ranges::lower_bound(free_, extent.offset, {}, &Extent::offset);
  if (next != free_.end() && extent.end() == next->offset) {
    *next = {extent.offset, extent.bytes + next->bytes};
  } else {
    next = free_.insert(next, extent);
  }
  if (next != free_.begin() && std::prev(next)->end() == next->offset) {
    std::prev(next)->bytes += next->bytes;
    free_.erase(next);
  }
}

}  // namespace trimtab
