#include "transport/team.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"

namespace trimtab {

const Intent* Team::intent(int peer) const {
  const IntentSlot& theirs = channel_.member(peer).block->intents[sequence_ % channel_depth];
  return theirs.sequence.load(std::memory_order_acquire) == sequence_ ? &theirs.intent : nullptr;
}

std::span<const std::byte*> Team::buffers(RankRange ranks, std::size_t offset, std::size_t bytes) {
  const std::span<const std::byte*> all = pointers();
  const Slots theirs = slots();
  const std::byte* const segment = node_.segment();
  for (int peer = ranks.begin; peer < ranks.end; ++peer) {
    all[peer] = buffer_in(theirs[peer], segment) + offset;
    __builtin_prefetch(all[peer]);
  }
  for (int peer = ranks.begin; bytes > cache_line_bytes && peer < ranks.end; ++peer) prefetch_head(all[peer], bytes);
  return all;
}

void Team::signal(Step step) {
  Slot& own = slot(rank());
  const bool is_first = !std::exchange(signalled_, true);
  if (is_first) {
    own.lease_line = lease_ ? static_cast<std::uint32_t>(lease_->offset / cache_line_bytes) : 0;
    own.signature = signature_;
    own.backlog = static_cast<std::uint16_t>(sequence_ - channel_.first_unfinished());
  }
  own.stamp.store(stamp_of(step), std::memory_order_release);
  node_.note_movement();
  if (is_first && lease_) node_.expect_lease_like(*lease_);
}

bool Team::settle_lease(std::size_t bytes, Node::Patience& patience) {
  try {
    lease_ = node_.lease({bytes, Readers::maybe_absent, &channel_, sequence_}, patience);
    return lease_.has_value();
  } catch (const Withdrawal& withdrawal) {
    node_.notify_once(Shortage::lease, withdrawal.what());
    return true;
  }
}

bool Team::all_reached(RankRange& remaining, Step step, bool is_all) {
  const Slots theirs = slots();
  const auto [begin, end] = remaining;
  const std::uint64_t least = stamp_of(step);
  const std::uint16_t signature = signature_;
  for (int peer = begin + 1; peer < end; ++peer) __builtin_prefetch(&theirs[peer]);
  for (int peer = begin; peer < end; ++peer) {
    const Slot& one = theirs[peer];
    const std::uint64_t stamp = one.stamp.load(std::memory_order_acquire);
    if (stamp - least < last_step - step && one.signature == signature) continue;
    remaining.begin = peer;
    if (is_at_least(stamp, step) && reached(peer, step)) continue;
    return false;
  }
  // The flags just read also tell which earlier calls all ranks have finished, which saves asking them.
  if (is_all && !channel_.known_finished(sequence_)) {
    std::uint16_t backlog = 0;
    for (int peer = 0; peer < end; ++peer) backlog = std::max(backlog, theirs[peer].backlog);
    channel_.learn_finished(sequence_ - backlog);
  }
  return true;
}

void Team::throw_if_failed(int peer, std::uint64_t stamp) {
  if ((stamp >> step_bits & last_attempt) == last_attempt) {
    throw Error{Fault::environment, "rank {} failed in this call", peer};
  }
}

void Team::throw_for(int peer, std::uint64_t stamp) const {
  throw_if_failed(peer, stamp);
  if ((stamp & last_step) == last_step) throw Withdrawal{};
  throw Error{Fault::mismatch, "ranks {} and {} passed different sizes or roots, or called different collectives",
              rank(), peer};
}

Task Team::regroup() {
  signal(last_step);
  for (int peer = 0; peer < size(); ++peer) {
    co_await Until{[&] { return is_at_least(slot(peer).stamp.load(std::memory_order_acquire), last_step); }};
    throw_if_failed(peer, slot(peer).stamp.load(std::memory_order_relaxed));
  }
  if (lease_) node_.release(*lease_);
  lease_.reset();
  signalled_ = false;
  ++attempt_;
}

void Team::fail() {
  attempt_ = last_attempt;
  signal(last_step);
}

}  // namespace trimtab
