// The small collectives by which ranks settle their set-up. They go straight to Open MPI.
#pragma once

#include <mpi.h>

#include <string_view>
#include <type_traits>
#include <vector>

#include "api/open_mpi.hpp"

namespace trimtab {

template <typename Value>
std::vector<Value> gather_from_all(MPI_Comm comm, const Value& own) {
  static_assert(std::is_trivially_copyable_v<Value>);
  std::vector<Value> all(size_of(comm));
  check_mpi(open_mpi().allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, comm));
  return all;
}

template <typename Value>
Value first_ranks(MPI_Comm comm, Value own) {
  static_assert(std::is_trivially_copyable_v<Value>);
  check_mpi(open_mpi().bcast(&own, sizeof own, MPI_BYTE, 0, comm));
  return own;
}

inline long long least(MPI_Comm comm, long long own) {
  check_mpi(open_mpi().allreduce(MPI_IN_PLACE, &own, 1, MPI_LONG_LONG, MPI_MIN, comm));
  return own;
}

inline bool holds_for_all(MPI_Comm comm, bool own) { return least(comm, own ? 1 : 0) == 1; }
inline bool holds_for_any(MPI_Comm comm, bool own) { return !holds_for_all(comm, !own); }

// Whether any rank has a complaint. The first one that has prints it.
inline bool anyone_complains(MPI_Comm comm, std::string_view complaint) {
  const long long first = least(comm, complaint.empty() ? size_of(comm) : rank_in(comm));
  if (first == rank_in(comm)) notify(complaint);
  return first < size_of(comm);
}

}  // namespace trimtab
