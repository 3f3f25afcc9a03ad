// One communicator's flags in shared memory.
//
// Calls are numbered in the order in which they start, which MPI makes the same on all ranks. Call n uses slot
// n % channel_depth of every rank, so a rank may be that many calls ahead of the slowest before it has to wait. That
// wait cannot deadlock: the earlier call has all that it needs and depends on no later one.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/problem.hpp"

namespace trimtab {

inline constexpr std::size_t channel_depth = 16;
inline constexpr std::size_t inline_bytes = 240;
// Processors fetch cache lines in pairs, so words with different writers stay two lines apart.
inline constexpr std::size_t sharing_bytes = 128;
// An atomic that needed a lock would take one that other processes do not see.
static_assert(std::atomic<std::uint64_t>::is_always_lock_free && std::atomic<std::uint32_t>::is_always_lock_free);

// Written by one rank, read by its peers.
struct alignas(sharing_bytes) Slot {
  // Its release store publishes the fields below and the data that the step stands for.
  std::atomic<std::uint64_t> stamp;
  std::uint32_t lease_line;  // where the data is, in cache lines from the segment's start; 0 for `payload`
  std::uint16_t signature;   // a digest of the call's arguments
  std::uint16_t backlog;     // all calls more than this many before this one are finished here
  std::array<std::byte, inline_bytes> payload;
};

// The facts of a call that are local to a rank, published where they are needed.
struct Intent {
  MemoryKind memory = MemoryKind::host;
  bool mps = false;
  bool ipc = false;
  bool is_leaving = false;  // its flag is about to say that it has failed
  std::uint64_t gpu = 0;    // 0 with device memory: the rank has no buffer, and goes along with the others
  std::size_t bytes = 0;
};

struct IntentSlot {
  std::atomic<std::uint64_t> sequence;  // its release store publishes `intent`
  Intent intent;
};

// What a rank shows its peers before they have agreed on an algorithm, which may then use the slot as it likes.
struct Preview {
  std::atomic<std::uint64_t> sequence;  // its release store publishes `note`
  std::array<std::byte, 376> note;
};

// One rank's part of a channel. It starts as zeros.
struct ChannelBlock {
  std::array<Slot, channel_depth> slots;
  std::array<IntentSlot, channel_depth> intents;
  std::array<Preview, 2> previews;  // which calls take in turn
  // All calls numbered below it are finished here. Its release store orders this rank's reads of its peers' slots and
  // leases before their reuse.
  alignas(sharing_bytes) std::atomic<std::uint64_t> finished;
  // How many ranks have left. Each release increment orders that rank's last access before the block's reuse.
  std::atomic<std::uint32_t> departures;
};

// Like its communicator, a channel is driven by one thread at a time; only all_finished may be called by others.
class Channel {
 public:
  struct Member {
    ChannelBlock* block;
    int node_rank;
  };

  Channel(std::vector<Member> members, int rank);

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return static_cast<int>(members_.size()); }
  [[nodiscard]] const Member& member(int rank) const { return members_[rank]; }

  // Numbers the next call.
  std::uint64_t begin() { return next_++; }
  // Calls may finish in any order.
  void finish(std::uint64_t sequence) {
    finished_early_ |= 1U << (sequence - first_unfinished_);
    const int advance = std::countr_one(finished_early_);
    finished_early_ >>= advance;
    first_unfinished_ += advance;
    members_[rank_].block->finished.store(first_unfinished_, std::memory_order_release);
  }
  [[nodiscard]] std::uint64_t first_unfinished() const { return first_unfinished_; }

  // Whether every rank has finished all calls numbered below `sequence`: by what is known, and by looking.
  [[nodiscard]] bool known_finished(std::uint64_t sequence) const {
    return sequence <= all_finished_.load(std::memory_order_acquire);
  }
  bool all_finished(std::uint64_t sequence) { return known_finished(sequence) || look(sequence); }
  void learn_finished(std::uint64_t sequence) { all_finished_.store(sequence, std::memory_order_release); }

  // After leave(), this rank touches no other rank's block; once the channel is deserted, nobody touches its own.
  void leave();
  [[nodiscard]] bool deserted() const;

  // Room for one pointer per rank, to be filled and used with no await in between.
  std::span<const std::byte*> pointers() { return pointers_; }

 private:
  bool look(std::uint64_t sequence);

  std::vector<Member> members_;
  std::vector<const std::byte*> pointers_;
  int rank_;
  bool left_ = false;
  std::uint64_t next_ = channel_depth;  // above 0, which a fresh block holds, and so that next_ - channel_depth exists
  std::uint64_t first_unfinished_ = channel_depth;
  std::uint32_t finished_early_ = 0;  // bit i stands for call first_unfinished_ + i
  // Acquire and release pass on, between this process's threads, the order that ChannelBlock::finished gives.
  std::atomic<std::uint64_t> all_finished_ = channel_depth;
  std::atomic<std::size_t> laggard_ = 0;  // a hint, which orders nothing
};

}  // namespace trimtab
