// The ranks of one call on one node, and the primitives that algorithms are written in.
//
// Each rank has one buffer that its peers can read, and one flag: a step number that only it writes, and only upwards.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include "core/task.hpp"
#include "memory/host_copy.hpp"
#include "transport/channel.hpp"
#include "transport/node.hpp"

namespace trimtab {

class Team {
 public:
  using Step = std::uint64_t;  // from 1

  // Takes the call's identity. A peer whose `signature` differs makes waits for it throw Fault::mismatch.
  Team(Node& node, Channel& channel, std::uint16_t signature)
      : node_{node}, channel_{channel}, sequence_{channel.begin()}, signature_{signature} {}
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team() {
    // No rank waits for step 0, so this store publishes nothing.
    if (!signalled_ && attempt_ == 0) slot(rank()).stamp.store(stamp_of(0), std::memory_order_relaxed);
    if (lease_) node_.retire(*lease_, channel_, sequence_);
    channel_.finish(sequence_);
  }

  [[nodiscard]] int rank() const { return channel_.rank(); }
  [[nodiscard]] int size() const { return channel_.size(); }
  [[nodiscard]] Node& node() const { return node_; }
  [[nodiscard]] int node_rank(int rank) const { return channel_.member(rank).node_rank; }
  // Visiting peers in this order spreads the readers of any one rank over time.
  [[nodiscard]] int ahead(int distance) const { return rank() + distance - (rank() + distance < size() ? 0 : size()); }

  [[nodiscard]] int distance(int from, int to) const { return to - from + (to < from ? size() : 0); }

  // Whether all ranks are done with the call that last used this one's slots. Nothing below may be used before that.
  bool admitted() { return channel_.all_finished(sequence_ - channel_depth + 1); }

  void announce(const Intent& intent) {
    IntentSlot& own = channel_.member(rank()).block->intents[sequence_ % channel_depth];
    own.intent = intent;
    own.sequence.store(sequence_, std::memory_order_release);
  }
  // Null until the peer has announced it.
  [[nodiscard]] const Intent* intent(int peer) const;

  // Does nothing while a peer may still be reading the preview of the last call but one.
  template <typename Note>
  void preview(const Note& note) {
    Preview& own = preview_of(rank());
    static_assert(sizeof note <= sizeof own.note);
    if (!channel_.all_finished(sequence_ - 1)) return;
    std::memcpy(own.note.data(), &note, sizeof note);
    own.sequence.store(sequence_, std::memory_order_release);
  }
  // False if the peer has none for this call, or none yet.
  template <typename Note>
  bool read_preview(int peer, Note& note) const {
    const Preview& theirs = preview_of(peer);
    if (theirs.sequence.load(std::memory_order_acquire) != sequence_) return false;
    std::memcpy(&note, theirs.note.data(), sizeof note);
    return true;
  }

  // The buffer is the `inline_bytes` that start in the flag's cache line, unless more are leased before the first
  // signal. A peer's buffer may be read once it has signalled.
  auto lease(std::size_t bytes, Readers readers = Readers::present) {
    const Node::LeaseRequest request{bytes, readers, &channel_, sequence_};
    // Only after regrouping is every rank known to be here.
    return Until{[this, request, patience = attempt_ > 0 ? Node::some_patience : Node::Patience{}]() mutable {
      lease_ = node_.lease(request, patience);
      return lease_.has_value();
    }};
  }
  // For readers that may be absent. Where lease() would withdraw, and for 0 bytes, this goes without.
  auto lease_if_possible(std::size_t bytes) {
    return Until{[this, bytes, patience = Node::some_patience]() mutable {
      return bytes == 0 || settle_lease(bytes, patience);
    }};
  }
  [[nodiscard]] std::byte* buffer() const { return lease_ ? node_.segment() + lease_->offset : payload(rank()); }
  [[nodiscard]] const std::byte* buffer(int peer) const { return buffer_in(slot(peer), node_.segment()); }
  // The two parts apart, for this rank too.
  [[nodiscard]] std::byte* payload(int peer) const { return slot(peer).payload.data(); }
  [[nodiscard]] bool has_lease(int peer) const {
    return peer == rank() ? lease_.has_value() : slot(peer).lease_line != 0;
  }
  [[nodiscard]] std::byte* lease_of(int peer) const {
    return peer == rank() ? buffer() : node_.segment() + slot(peer).lease_line * cache_line_bytes;
  }
  // Every rank's buffer from `offset`, in rank order, with its first `bytes` on their way to this core. Valid until the
  // next await. Only those of `ranks` are set, which must have signalled.
  std::span<const std::byte*> buffers(RankRange ranks, std::size_t offset, std::size_t bytes);
  std::span<const std::byte*> pointers() { return channel_.pointers(); }

  // Passes a small struct through the buffer.
  template <typename Note>
  void put(const Note& note) {
    static_assert(sizeof(Note) <= inline_bytes);
    std::memcpy(buffer(), &note, sizeof(Note));
  }
  template <typename Note>
  [[nodiscard]] Note get(int peer) const {
    Note note;
    std::memcpy(&note, buffer(peer), sizeof(Note));
    return note;
  }

  void signal(Step step);
  // Starts fetching the flags, and the first `payload_bytes` behind them, for a rank that will read them one by one.
  void prefetch_slots(std::size_t payload_bytes) const {
    for (int peer = 0; peer < size(); ++peer) {
      prefetch_head(reinterpret_cast<const std::byte*>(&slot(peer)), offsetof(Slot, payload) + payload_bytes);
    }
  }

  // These throw a Withdrawal if the peer withdrew, and an Error if it failed.
  [[nodiscard]] bool reached(int peer, Step step) const {
    const Slot& theirs = slot(peer);
    const std::uint64_t stamp = theirs.stamp.load(std::memory_order_acquire);
    if (!is_at_least(stamp, step)) return false;
    if ((stamp & last_step) == last_step || theirs.signature != signature_) [[unlikely]] {
      throw_for(peer, stamp);
    }
    return true;
  }
  auto wait(int peer, Step step) {
    return Until{[this, peer, step] { return reached(peer, step); }};
  }
  auto wait_for(RankRange ranks, Step step) {
    return Until{
        [this, step, ranks, is_all = ranks.size() == size()]() mutable { return all_reached(ranks, step, is_all); }};
  }
  // All ranks, this one included.
  auto wait_all(Step step) { return wait_for({0, size()}, step); }

  // Follows a Withdrawal. When it is done, no rank touches another's memory and the team is as new.
  Task regroup();
  [[nodiscard]] bool is_first_attempt() const { return attempt_ == 0; }
  [[nodiscard]] bool out_of_attempts() const { return attempt_ + 1 == last_attempt; }
  // Makes waits for this rank throw.
  void fail();

 private:
  // A stamp is the call's number (16 bits), the attempt (8) and the step (40). Every call rewrites its slot, so the
  // short number cannot be mistaken for an old one.
  static constexpr unsigned step_bits = 40;
  static constexpr unsigned progress_bits = 48;
  static constexpr Step last_step = (Step{1} << step_bits) - 1;  // the rank has withdrawn
  static constexpr std::uint64_t last_attempt = 0xff;            // the rank has failed

  // Every rank's slot for this call. A loop keeps one in registers, which an acquiring load would have it read again.
  struct Slots {
    const Channel::Member* members;
    std::size_t index;

    Slot& operator[](int rank) const { return members[rank].block->slots[index]; }
  };

  static const std::byte* buffer_in(const Slot& slot, const std::byte* segment) {
    return slot.lease_line == 0 ? slot.payload.data() : segment + slot.lease_line * cache_line_bytes;
  }
  [[nodiscard]] Slots slots() const { return {&channel_.member(0), sequence_ % channel_depth}; }
  [[nodiscard]] Slot& slot(int rank) const { return slots()[rank]; }
  [[nodiscard]] Preview& preview_of(int rank) const { return channel_.member(rank).block->previews[sequence_ % 2]; }
  [[nodiscard]] std::uint64_t stamp_of(Step step) const {
    return sequence_ << progress_bits | attempt_ << step_bits | step;
  }
  [[nodiscard]] bool is_at_least(std::uint64_t stamp, Step step) const {
    return stamp >> progress_bits == stamp_of(step) >> progress_bits && stamp >= stamp_of(step);
  }
  bool settle_lease(std::size_t bytes, Node::Patience& patience);
  bool all_reached(RankRange& remaining, Step step, bool is_all);
  static void throw_if_failed(int peer, std::uint64_t stamp);
  [[noreturn]] void throw_for(int peer, std::uint64_t stamp) const;

  Node& node_;
  Channel& channel_;
  std::uint64_t sequence_;
  std::uint64_t attempt_ = 0;
  std::optional<Extent> lease_;
  std::uint16_t signature_;
  bool signalled_ = false;  // in this attempt
};

}  // namespace trimtab
