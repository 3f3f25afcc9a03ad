// What the scenarios of pending calls start.
#pragma once

#include <array>
#include <deque>

#include "tests/collectives/collective.hpp"

namespace scenario {

using Calls = std::deque<Collective>;

inline std::size_t pending_bytes(std::size_t turn) {
  return std::array<std::size_t, 5>{8, 40'000, 300, 0, 5000}.at(turn % 5);
}

// Each operation once, in sizes that differ from one use to the next.
inline Calls one_of_each(const Party& party, Mode mode) {
  static std::size_t turn = 0;
  Calls calls;
  for (const Op op : chosen_ops(party)) calls.emplace_back(Recipe::next(party, op, mode, pending_bytes(++turn)));
  return calls;
}

inline Party duplicate_without_blocking(const Party& original) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Comm_idup(original.comm, &comm, &request);
  wait(request);
  return Party::owning(comm);
}

}  // namespace scenario
