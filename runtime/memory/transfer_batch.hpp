// Transfers as the arguments of one launch, and what each thread of that launch does. The kernel and the simulated GPU
// both run this code, so it is C++17.
#pragma once

#include <cstddef>
#include <cstdint>

#include "memory/transfer.hpp"

namespace trimtab {

// NOLINTBEGIN(*-avoid-c-arrays): std::array's members cannot be called on the GPU

// A transfer as `head_bytes` single bytes, then as many aligned words as fit, then single bytes again.
struct BatchedTransfer {
  static constexpr std::uint8_t dense = 0xff;

  std::byte* to;
  std::byte* from;
  std::size_t to_offset;
  std::size_t from_offset;
  std::size_t bytes;
  std::uint32_t end_block;  // its blocks begin where those of the one before end
  std::uint8_t to_pattern;  // an index, or `dense`
  std::uint8_t from_pattern;
  std::uint8_t word_shift;
  std::uint8_t head_bytes;
};

template <unsigned Transfers, unsigned Patterns>
struct TransferBatch {
  static constexpr unsigned most_transfers = Transfers;
  static constexpr unsigned most_patterns = Patterns;

  unsigned transfer_count = 0;
  unsigned pattern_count = 0;
  BatchedTransfer transfers[Transfers];
  Pattern patterns[Patterns];

  [[nodiscard]] unsigned blocks() const { return transfers[transfer_count - 1].end_block; }
};

// A launch takes at most 4 KiB of arguments, and starts sooner with fewer.
using LargeBatch = TransferBatch<48, 16>;
using SmallBatch = TransferBatch<2, 2>;

struct BatchGrid {
  unsigned threads = 1;      // of a block
  unsigned most_blocks = 1;  // for one transfer
};

// Puts as many of the transfers as fit into an empty batch, leaving out those of no bytes. Returns how many it took.
std::size_t fill_batch(LargeBatch& batch, const Transfer* transfers, std::size_t count, BatchGrid grid);

struct BatchThread {
  unsigned block;
  unsigned thread;
  unsigned threads;
};

struct alignas(widest_word_bytes) WidestWord {
  std::uint64_t low;
  std::uint64_t high;
};

// The words that a thread loads before it stores any: one at a time would leave the memory bus half idle.
struct WordsInFlight {
  static constexpr unsigned most = 4;

  std::byte* to[most];
  const std::byte* from[most];
  unsigned count;

  template <typename Word, typename Memory>
  TRIMTAB_ELEMENTWISE void move(Memory& memory) const {
    Word words[most] = {};
    TRIMTAB_UNROLLED
    for (unsigned i = 0; i < most; ++i) {
      if (i < count) words[i] = memory.template load<Word>(from[i]);
    }
    TRIMTAB_UNROLLED
    for (unsigned i = 0; i < most; ++i) {
      if (i < count) memory.store(to[i], words[i]);
    }
  }
};

// NOLINTEND(*-avoid-c-arrays)

template <typename Batch>
TRIMTAB_ELEMENTWISE std::ptrdiff_t offset_in(const Batch& batch, unsigned pattern, std::size_t position) {
  return pattern == BatchedTransfer::dense ? static_cast<std::ptrdiff_t>(position)
                                           : batch.patterns[pattern].offset_of(position);
}

// `memory` has load<Word>(address) and store(address, word).
template <typename Batch, typename Memory>
TRIMTAB_ELEMENTWISE void run_batch_thread(const Batch& batch, BatchThread self, Memory& memory) {
  unsigned index = 0;
  TRIMTAB_ROLLED
  while (index + 1 < batch.transfer_count && batch.transfers[index].end_block <= self.block) ++index;
  const BatchedTransfer& job = batch.transfers[index];
  const unsigned first_block = index == 0 ? 0 : batch.transfers[index - 1].end_block;
  const unsigned lane = (self.block - first_block) * self.threads + self.thread;
  const std::size_t lanes = std::size_t{job.end_block - first_block} * self.threads;
  const std::size_t words = (job.bytes - job.head_bytes) >> job.word_shift;

  for (std::size_t word = lane; word < words;) {
    WordsInFlight flight{};
    TRIMTAB_UNROLLED
    for (unsigned i = 0; i < WordsInFlight::most; ++i, word += lanes) {
      if (word >= words) continue;
      const std::size_t position = job.head_bytes + (word << job.word_shift);
      flight.to[i] = job.to + offset_in(batch, job.to_pattern, job.to_offset + position);
      flight.from[i] = job.from + offset_in(batch, job.from_pattern, job.from_offset + position);
      flight.count = i + 1;
    }
    switch (job.word_shift) {
      case 4: flight.move<WidestWord>(memory); break;
      case 3: flight.move<std::uint64_t>(memory); break;
      case 2: flight.move<std::uint32_t>(memory); break;
      case 1: flight.move<std::uint16_t>(memory); break;
      default: flight.move<std::uint8_t>(memory);
    }
  }

  const std::size_t body_bytes = words << job.word_shift;
  TRIMTAB_ROLLED
  for (std::size_t edge = lane; edge < job.bytes - body_bytes; edge += lanes) {
    const std::size_t position = edge < job.head_bytes ? edge : edge + body_bytes;
    const std::byte* const from = job.from + offset_in(batch, job.from_pattern, job.from_offset + position);
    memory.store(job.to + offset_in(batch, job.to_pattern, job.to_offset + position),
                 memory.template load<std::uint8_t>(from));
  }
}

}  // namespace trimtab
