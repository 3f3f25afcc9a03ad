#include "transport/channel.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace trimtab {

Channel::Channel(std::vector<Member> members, int rank)
    : members_{std::move(members)}, pointers_(members_.size()), rank_{rank} {}

bool Channel::look(std::uint64_t sequence) {
  if (left_) return deserted();
  std::uint64_t slowest = std::numeric_limits<std::uint64_t>::max();
  // Every look takes a line from the rank that writes it, so a wait watches only the one that was last found behind.
  const auto finished_by = [&](std::size_t rank) {
    return members_[rank].block->finished.load(std::memory_order_acquire);
  };
  if (finished_by(laggard_.load(std::memory_order_relaxed)) < sequence) return false;
  for (const Member& peer : members_) __builtin_prefetch(&peer.block->finished);
  for (std::size_t rank = 0; rank < members_.size(); ++rank) {
    const std::uint64_t finished = finished_by(rank);
    if (finished >= slowest) continue;
    slowest = finished;
    laggard_.store(rank, std::memory_order_relaxed);
  }
  if (slowest < sequence) return false;
  learn_finished(slowest);
  return true;
}

void Channel::leave() {
  left_ = true;
  for (const Member& peer : members_) peer.block->departures.fetch_add(1, std::memory_order_release);
}

bool Channel::deserted() const {
  return left_ && members_[rank_].block->departures.load(std::memory_order_acquire) == members_.size();
}

}  // namespace trimtab
