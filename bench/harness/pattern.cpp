#include "bench/harness/pattern.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>
#include <vector>

namespace trimtab {
namespace {

// Data repeats after a prime number of words. Writing and comparing it then run at the speed of memory, and a block
// that is misplaced by any multiple of a power of two within reach still differs.
constexpr std::size_t period_words = 4093;

using Period = std::vector<std::byte>;

std::uint64_t scramble(std::uint64_t value) {
  constexpr std::uint64_t odd = 0xd1342543de82ef95;
  value = (value ^ (value >> 29U)) * odd;
  value = (value ^ (value >> 32U)) * odd;
  return value ^ (value >> 32U);
}

std::uint64_t stream_seed(const Trial& trial, int from, int to) {
  return scramble(scramble(trial.number + 1) + static_cast<std::uint64_t>(from * trial.ranks + to));
}

template <typename MakeWord>
Period make_period(const Trial& trial, MakeWord make_word) {
  Period period(std::min(period_words, trial.cell.bytes / 4 + 1) * 4);
  for (std::size_t index = 0; index < period.size() / 4; ++index) {
    const auto word = make_word(index);
    static_assert(sizeof word == 4);
    std::memcpy(&period[index * 4], &word, sizeof word);
  }
  return period;
}

// A sine of about 256 samples a wave, as along one line of a simulation's grid. It stays clear of the poison.
Period smooth_floats(const Trial& trial, std::uint64_t seed) {
  constexpr double step = 2 * std::numbers::pi * 16 / period_words;
  const double amplitude = 1 + static_cast<double>(seed >> 44U) * 0x1p-22;
  return make_period(trial, [&](std::size_t index) {
    return static_cast<float>(amplitude * std::sin(step * (static_cast<double>(seed % period_words + index) + 0.3)));
  });
}

// What `from` sends to `to`; for p2p, `to` is the message's place in its window.
Period moved_bytes(const Trial& trial, int from, int to) {
  const std::uint64_t seed = stream_seed(trial, from, to);
  const bool is_message = trial.cell.op == Operation::p2p;
  if (is_message && trial.cell.load.payload == Payload::smooth) return smooth_floats(trial, seed);
  const std::uint32_t mask = is_message ? ~0U : 0x7f7f7f7fU;  // a codec would profit from constant bits
  return make_period(trial,
                     [&](std::size_t index) { return static_cast<std::uint32_t>(scramble(seed + index)) & mask; });
}

// The terms are whole numbers small enough for their sum to be exact in any order.
Period summed_floats(const Trial& trial, int first_rank, int end_rank) {
  std::vector<std::uint64_t> seeds;
  for (int rank = first_rank; rank < end_rank; ++rank) seeds.push_back(stream_seed(trial, rank, 0));
  return make_period(trial, [&](std::size_t index) {
    std::uint64_t sum = 0;
    for (const std::uint64_t seed : seeds) sum += 1 + scramble(seed + index) % 4096;
    return static_cast<float>(sum);
  });
}

void repeat_into(std::span<std::byte> block, const Period& period) {
  for (std::size_t start = 0; start < block.size(); start += period.size()) {
    std::memcpy(&block[start], period.data(), std::min(period.size(), block.size() - start));
  }
}

std::optional<std::size_t> first_difference(std::span<const std::byte> block, const Period& period) {
  for (std::size_t start = 0; start < block.size(); start += period.size()) {
    const auto part = block.subspan(start, std::min(period.size(), block.size() - start));
    if (std::memcmp(part.data(), period.data(), part.size()) == 0) continue;
    return static_cast<std::size_t>(std::ranges::mismatch(part, period).in1 - block.begin());
  }
  return {};
}

Period expected_block(const Trial& trial, int block) {
  const Operation op = trial.cell.op;
  if (op == Operation::p2p) return moved_bytes(trial, trial.root, block);
  const bool receives = !has_root(op) || (trial.rank == trial.root) == (op == Operation::reduce);
  if (!receives) return Period(period_words, poison);
  if (reduces(op)) return summed_floats(trial, 0, trial.ranks);
  return moved_bytes(trial, op == Operation::bcast ? trial.root : block, op == Operation::alltoall ? trial.rank : 0);
}

}  // namespace

void write_input(const Trial& trial, std::span<std::byte> send) {
  const std::size_t bytes = trial.cell.bytes;
  for (std::size_t block = 0; block * bytes < send.size(); ++block) {
    repeat_into(send.subspan(block * bytes, bytes), reduces(trial.cell.op)
                                                        ? summed_floats(trial, trial.rank, trial.rank + 1)
                                                        : moved_bytes(trial, trial.rank, static_cast<int>(block)));
  }
}

std::optional<std::string> find_fault(const Trial& trial, std::span<const std::byte> receive) {
  const std::size_t bytes = trial.cell.bytes;
  for (std::size_t block = 0; block * bytes < receive.size() - guard_bytes; ++block) {
    const Period expected = expected_block(trial, static_cast<int>(block));
    if (const auto offset = first_difference(receive.subspan(block * bytes, bytes), expected)) {
      return fmt::format("byte {} of rank {}'s output is wrong", block * bytes + *offset, trial.rank);
    }
  }
  if (first_difference(receive.last(guard_bytes), Period(guard_bytes, poison))) {
    return fmt::format("rank {}'s output was written past its end", trial.rank);
  }
  return {};
}

}  // namespace trimtab
