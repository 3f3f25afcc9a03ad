// Where packed bytes lie in memory, in a form that a kernel can index. The host and the GPU share it, so it is C++17.
#pragma once

#include <cstddef>
#include <cstdint>

#include "memory/element.hpp"

#ifdef __CUDA_ARCH__
#define TRIMTAB_UNROLLED _Pragma("unroll")
#define TRIMTAB_ROLLED _Pragma("unroll 1")
#else
#define TRIMTAB_UNROLLED
#define TRIMTAB_ROLLED
#endif

namespace trimtab {

// With every `bytes` packed bytes, the address moves on by `stride`.
struct PatternLevel {
  std::size_t bytes = 0;
  std::ptrdiff_t stride = 0;

  // The offset of the unit that holds `position`, which becomes the position within that unit.
  TRIMTAB_ELEMENTWISE std::ptrdiff_t enter(std::size_t& position) const {
    // A GPU divides 32-bit numbers several times faster.
    const std::size_t unit = (position | bytes) >> 32 == 0
                                 ? static_cast<std::uint32_t>(position) / static_cast<std::uint32_t>(bytes)
                                 : position / bytes;
    position -= unit * bytes;
    return static_cast<std::ptrdiff_t>(unit) * stride;
  }
};

// Evenly spaced units, from `packed_begin` up to that of the next run. A unit is contiguous unless it has children:
// other runs of the table, which many may share, and which count from the unit's start.
struct PatternRun {
  std::size_t packed_begin = 0;
  std::ptrdiff_t offset = 0;
  PatternLevel units;
  std::uint32_t first_child = 0;
  std::uint32_t children = 0;
  // A list of runs is its own index. Its packed bytes are cut into buckets of 2^bucket_shift, at most one for each run,
  // and its run number b names the run in which bucket b begins.
  std::uint32_t bucket_run = 0;
  std::uint32_t bucket_shift = 0;
};

inline constexpr unsigned pattern_levels = 4;
inline constexpr unsigned widest_word_bytes = 16;

// Turns a position among packed bytes into an offset: through nested strides, outermost first, and then through the
// table if there is one. It holds no count, and the default is dense.
struct Pattern {
  const PatternRun* table = nullptr;  // in device memory; a peer that maps it points this at its own mapping
  std::ptrdiff_t origin = 0;
  std::uint32_t table_runs = 0;
  std::uint32_t root_runs = 0;  // the search begins among this many, at the table's start
  std::uint32_t level_count = 0;
  std::uint32_t word_bytes = widest_word_bytes;  // a power of two that divides all numbers of the levels and the table
  PatternLevel levels[pattern_levels];           // NOLINT(*-avoid-c-arrays): std::array cannot be used on the GPU

  [[nodiscard]] std::size_t table_bytes() const { return table_runs * sizeof(PatternRun); }
  [[nodiscard]] bool is_dense() const { return level_count == 0 && table_runs == 0; }

  [[nodiscard]] TRIMTAB_ELEMENTWISE std::ptrdiff_t offset_of(std::size_t position) const {
    std::ptrdiff_t offset = origin;
    TRIMTAB_ROLLED
    for (unsigned level = 0; level < level_count; ++level) offset += levels[level].enter(position);
    const PatternRun* run = table;
    for (std::uint32_t candidates = root_runs; candidates > 0;) {
      const auto bucket = static_cast<std::uint32_t>(position >> run->bucket_shift);
      const std::uint32_t first = run[bucket].bucket_run;
      candidates = (bucket + 1 < candidates ? run[bucket + 1].bucket_run + 1 : candidates) - first;
      for (run += first; candidates > 1; candidates -= candidates / 2) {
        if (run[candidates / 2].packed_begin <= position) run += candidates / 2;
      }
      position -= run->packed_begin;
      offset += run->offset;
      // Most runs have one unit, which spares the kernel a division.
      if (position >= run->units.bytes) offset += run->units.enter(position);
      candidates = run->children;
      run = table + run->first_child;
    }
    return offset + static_cast<std::ptrdiff_t>(position);
  }
};

static_assert(sizeof(Pattern) <= 112 && std::is_trivially_copyable_v<Pattern>, "a pattern travels in descriptors");

struct Region {
  std::byte* base = nullptr;
  Pattern pattern;
  std::size_t offset = 0;  // packed bytes to skip
};

struct Transfer {
  Region to;
  Region from;
  std::size_t bytes = 0;
};

}  // namespace trimtab
