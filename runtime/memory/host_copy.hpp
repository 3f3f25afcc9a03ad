#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace trimtab {

inline constexpr std::size_t cache_line_bytes = 64;

constexpr std::size_t divide_up(std::size_t value, std::size_t divisor) { return (value + divisor - 1) / divisor; }
constexpr std::size_t round_up(std::size_t value, std::size_t unit) { return divide_up(value, unit) * unit; }
constexpr std::size_t round_down(std::size_t value, std::size_t unit) { return value / unit * unit; }

// The two ranges are disjoint, or the same, as for a rank's own part of an in-place call. Nothing is written then,
// since peers may be reading it.
inline void copy_bytes(std::byte* to, const std::byte* from, std::size_t bytes) {
  if (to != from && bytes > 0) std::memcpy(to, from, bytes);
}

// As copy_bytes, but the stores go past the caches, which saves reading a destination too large to stay in them.
void stream_bytes(std::byte* to, const std::byte* from, std::size_t bytes);

// Takes the range's cache lines back from the cores that last read them, ahead of writing it.
void claim_lines(std::byte* first, std::size_t bytes);

// As copy_bytes, for the one or two numbers that most short calls have, without a call. False for other sizes.
inline bool copy_if_tiny(std::byte* to, const std::byte* from, std::size_t bytes) {
  const auto copy_both_ends = [&]<typename Word>(Word head, Word tail) {
    std::memcpy(&head, from, sizeof head);
    std::memcpy(&tail, from + bytes - sizeof tail, sizeof tail);
    std::memcpy(to, &head, sizeof head);
    std::memcpy(to + bytes - sizeof tail, &tail, sizeof tail);
  };
  if (bytes < 4 || bytes > 16) return false;
  if (to == from) return true;
  if (bytes >= 8) {
    copy_both_ends(std::uint64_t{}, std::uint64_t{});
  } else {
    copy_both_ends(std::uint32_t{}, std::uint32_t{});
  }
  return true;
}

// As copy_bytes, for a destination that other cores have read. It claims lines well ahead of its stores, which memcpy
// would wait for a few at a time.
void copy_to_shared(std::byte* to, const std::byte* from, std::size_t bytes);

// As copy_bytes, for a source that another core has written.
void copy_from_shared(std::byte* to, const std::byte* from, std::size_t bytes);

// Starts fetching the first lines of a range that another core wrote; the hardware follows on from there.
inline void prefetch_head(const std::byte* from, std::size_t bytes) {
  const std::size_t head_bytes = std::min(bytes, 8 * cache_line_bytes);
  for (std::size_t offset = 0; offset < head_bytes; offset += cache_line_bytes) __builtin_prefetch(from + offset);
}

}  // namespace trimtab
