#include "transport/node.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "core/error.hpp"
#include "memory/host_copy.hpp"

namespace trimtab {
namespace {

// A region's first quarter holds the header and the channel blocks, and the rest the leases. Both start at an offset
// that differs between ranks, or the same line of every peer would compete for one cache set.
std::size_t stagger_bytes(int rank) { return static_cast<std::size_t>(rank % 16) * 2 * sharing_bytes; }

Extent block_range(const Node::Setup& setup) {
  const std::size_t skipped = sizeof(RegionHeader) + stagger_bytes(setup.rank);
  return {setup.region_bytes * setup.rank + skipped, setup.region_bytes / 4 - skipped};
}

Extent lease_range(const Node::Setup& setup) {
  const std::size_t skipped = setup.region_bytes / 4 + stagger_bytes(setup.rank);
  return {setup.region_bytes * setup.rank + skipped, setup.region_bytes - skipped};
}

}  // namespace

Node::Node(const Setup& setup) : setup_{setup}, blocks_{block_range(setup)}, leases_{lease_range(setup)} {}

RegionHeader& Node::header(int node_rank) const {
  return *reinterpret_cast<RegionHeader*>(setup_.segment + setup_.region_bytes * node_rank);
}

// A lock would make every call wait for its stores to reach the peers, so only threaded jobs take it.
std::unique_lock<std::mutex> Node::lock() {
  return setup_.threaded ? std::unique_lock{mutex_} : std::unique_lock<std::mutex>{};
}

Node::Seat Node::take_seat() {
  const auto guard = lock();
  std::optional<Extent> block = blocks_.take(sizeof(ChannelBlock));
  if (!block) {
    reclaim_blocks();
    block = blocks_.take(sizeof(ChannelBlock));
  }
  if (!block) return {.node_rank = setup_.rank};
  new (setup_.segment + block->offset) ChannelBlock{};
  return {block->offset, setup_.rank};
}

Channel* Node::open(std::span<const Seat> seats, int rank) {
  const auto guard = lock();
  if (std::ranges::any_of(seats, [](const Seat& seat) { return seat.block_offset == 0; })) {
    if (seats[rank].block_offset != 0) blocks_.give_back({seats[rank].block_offset, sizeof(ChannelBlock)});
    notify_once(Shortage::channel,
                "shared memory has no room for more communicators, so Open MPI serves the new ones; "
                "raise TRIMTAB_SHARED_BYTES");
    return nullptr;
  }
  std::vector<Channel::Member> members;
  members.reserve(seats.size());
  for (const Seat& seat : seats) {
    members.push_back({reinterpret_cast<ChannelBlock*>(setup_.segment + seat.block_offset), seat.node_rank});
  }
  return channels_.emplace_back(std::make_unique<Channel>(std::move(members), rank)).get();
}

void Node::close(Channel& channel) {
  const auto guard = lock();
  channel.leave();
  reclaim_blocks();
}

void Node::reclaim_blocks() {
  std::erase_if(channels_, [&](const std::unique_ptr<Channel>& channel) {
    if (!channel->deserted()) return false;
    reclaim_leases(true);  // all of this channel's, which must not outlive it
    const auto* const block = reinterpret_cast<const std::byte*>(channel->member(channel->rank()).block);
    blocks_.give_back({static_cast<std::size_t>(block - setup_.segment), sizeof(ChannelBlock)});
    return true;
  });
}

std::optional<Extent> Node::lease(std::size_t bytes, const Channel& channel, std::uint64_t sequence) {
  const auto guard = lock();
  bytes = round_up(std::max<std::size_t>(bytes, 1), sharing_bytes);
  if (const std::optional<Extent> expected = std::exchange(expected_, {})) {
    if (expected->bytes == bytes) return expected;
    leases_.give_back(*expected);
  }
  // Asking the peers costs a cache miss each, which pays only once it keeps the leases in use few enough to be cached.
  reclaim_leases(retired_bytes_ > largest_lease_bytes() / 4);
  if (const auto extent = leases_.take(bytes)) return extent;
  reclaim_leases(true);
  if (const auto extent = leases_.take(bytes)) return extent;
  const auto is_earlier = [&](const Retired& old) { return old.channel == &channel && old.sequence < sequence; };
  if (std::ranges::any_of(retired_, is_earlier)) return {};
  throw Withdrawal{Shortage::lease, "other calls in flight hold all shared memory; raise TRIMTAB_SHARED_BYTES"};
}

void Node::expect_lease(std::size_t bytes) {
  constexpr std::size_t most_lines = 128;  // beyond these, claiming holds up the reads that follow
  if (bytes > most_lines * cache_line_bytes) return;
  const auto guard = lock();
  if (expected_) return;
  reclaim_leases(false);
  expected_ = leases_.take(bytes);
  if (expected_) claim_lines(setup_.segment + expected_->offset, bytes);
}

void Node::retire(Extent lease, Channel& channel, std::uint64_t sequence) {
  const auto guard = lock();
  retired_.push_back({lease, &channel, sequence});
  retired_bytes_ += lease.bytes;
}

void Node::reclaim_leases(bool ask_peers) {
  std::erase_if(retired_, [&](const Retired& old) {
    const std::uint64_t next = old.sequence + 1;
    if (!(ask_peers ? old.channel->all_finished(next) : old.channel->known_finished(next))) return false;
    leases_.give_back(old.lease);
    retired_bytes_ -= old.lease.bytes;
    return true;
  });
}

void Node::notify_once(Shortage shortage, std::string_view message) const {
  const std::uint32_t bit = 1U << static_cast<unsigned>(shortage);
  if ((header(0).notices.fetch_or(bit, std::memory_order_relaxed) & bit) == 0) notify(message);
}

}  // namespace trimtab
