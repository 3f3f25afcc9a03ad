#include "bench/harness/pattern.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "tests/support/bad_input.hpp"

namespace trimtab {
namespace {

using Bytes = std::vector<std::byte>;

constexpr int trial_ranks = 3;

Trial trial_of(Operation op, int rank, std::size_t bytes = 40000) {
  return {{op, MemoryKind::host, bytes}, trial_ranks, rank, 1, 5};
}

Bytes input_of(Trial trial, int rank) {
  trial.rank = rank;
  Bytes send(send_bytes(trial.cell, trial.ranks));
  write_input(trial, send);
  return send;
}

// The operation as the MPI standard defines it.
Bytes output_of(const Trial& trial) {
  const auto [op, memory, bytes, to, peer, load] = trial.cell;
  Bytes receive(receive_bytes(trial.cell, trial.ranks) + guard_bytes, poison);
  std::vector<float> sum(bytes / sizeof(float));
  for (int from = 0; from < trial.ranks; ++from) {
    const Bytes input = input_of(trial, from);
    std::byte* const block = receive.data() + bytes * static_cast<std::size_t>(from);
    if (op == Operation::allgather) std::memcpy(block, input.data(), bytes);
    if (op == Operation::alltoall) std::memcpy(block, &input[bytes * static_cast<std::size_t>(trial.rank)], bytes);
    if (op == Operation::bcast && from == trial.root && from != trial.rank) std::ranges::copy(input, receive.begin());
    for (std::size_t index = 0; index < sum.size(); ++index) {
      float term = 0;
      std::memcpy(&term, &input[index * sizeof term], sizeof term);
      sum[index] += term;
    }
  }
  if (op == Operation::allreduce || (op == Operation::reduce && trial.rank == trial.root)) {
    std::memcpy(receive.data(), sum.data(), bytes);
  }
  return receive;
}

TEST(Check, AcceptsTheRightAnswerAndFindsOneWrongBitInIt) {
  for (const Operation op : std::span{collectives}.subspan(1)) {
    for (int rank = 0; rank < trial_ranks; ++rank) {
      const Trial trial = trial_of(op, rank, reduces(op) ? 40000 : 40001);
      Bytes output = output_of(trial);
      EXPECT_EQ(find_fault(trial, output), std::nullopt) << name(op) << " on rank " << rank;
      const std::size_t last = output.size() - guard_bytes - 1;
      output[last] ^= std::byte{1};
      EXPECT_EQ(find_fault(trial, output), fmt::format("byte {} of rank {}'s output is wrong", last, rank));
    }
  }
}

TEST(Check, FindsAWritePastTheEnd) {
  const Trial trial = trial_of(Operation::allreduce, 0, 4);
  Bytes output = output_of(trial);
  output[4] = std::byte{0};
  EXPECT_TRUE(mentions(find_fault(trial, output).value_or(""), "past its end"));
}

TEST(Check, FindsStaleMisplacedAndMissingData) {
  const Trial trial = trial_of(Operation::alltoall, 0);
  Trial earlier = trial;
  --earlier.number;
  EXPECT_TRUE(find_fault(trial, output_of(earlier)));
  EXPECT_TRUE(find_fault(trial, output_of(trial_of(Operation::alltoall, 1))));

  Bytes shifted = output_of(trial);
  std::memcpy(&shifted[16384], shifted.data(), 16384);
  EXPECT_TRUE(find_fault(trial, shifted));

  EXPECT_TRUE(find_fault(trial_of(Operation::bcast, 0, 1), Bytes(1 + guard_bytes, poison)));
}

TEST(MessagePattern, TellsSendersTrialsAndPlacesInAWindowApart) {
  for (const Payload payload : {Payload::smooth, Payload::random}) {
    constexpr std::size_t bytes = 8;
    const Cell cell{.op = Operation::p2p, .bytes = bytes, .load = {Traffic::bandwidth, payload}};
    std::vector<std::byte> window(send_bytes(cell, 2) + guard_bytes, poison);
    write_input({.cell = cell, .ranks = 2, .rank = 0, .number = 1}, std::span{window}.first(send_bytes(cell, 2)));
    EXPECT_FALSE(find_fault({cell, 2, 1, 0, 1}, window));
    EXPECT_TRUE(find_fault({cell, 2, 1, 0, 2}, window));
    EXPECT_TRUE(find_fault({cell, 2, 0, 1, 1}, window));
    std::swap_ranges(window.begin(), window.begin() + bytes, window.begin() + bytes);
    EXPECT_TRUE(find_fault({cell, 2, 1, 0, 1}, window));
  }
}

}  // namespace
}  // namespace trimtab
