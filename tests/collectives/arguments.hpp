// Any collective in any form, behind one signature.
#pragma once

#include <mpi.h>

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#if OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#define PERSISTENT_FORM(name) MPIX_##name##_init
#else
#define PERSISTENT_FORM(name) MPI_##name##_init
#endif

namespace scenario {

enum class Op : std::uint8_t {
  barrier,
  bcast,
  gather,
  gatherv,
  scatter,
  scatterv,
  allgather,
  allgatherv,
  alltoall,
  alltoallv,
  alltoallw,
  reduce,
  allreduce,
  reduce_scatter,
  reduce_scatter_block,
  scan,
  exscan
};
inline constexpr std::array<std::string_view, 17> op_names{
    "barrier",   "bcast",     "gather",     "gatherv",        "scatter",
    "scatterv",  "allgather", "allgatherv", "alltoall",       "alltoallv",
    "alltoallw", "reduce",    "allreduce",  "reduce_scatter", "reduce_scatter_block",
    "scan",      "exscan"};

constexpr bool is_gather(Op op) { return op == Op::gather || op == Op::gatherv; }
constexpr bool is_scatter(Op op) { return op == Op::scatter || op == Op::scatterv; }
constexpr bool is_allgather(Op op) { return op == Op::allgather || op == Op::allgatherv; }
constexpr bool is_alltoall(Op op) { return op >= Op::alltoall && op <= Op::alltoallw; }
constexpr bool is_reduce_scatter(Op op) { return op == Op::reduce_scatter || op == Op::reduce_scatter_block; }
constexpr bool is_reduction(Op op) { return op >= Op::reduce; }
constexpr bool is_rooted(Op op) { return op == Op::bcast || op == Op::reduce || is_gather(op) || is_scatter(op); }
constexpr bool is_uneven(Op op) {
  return op == Op::gatherv || op == Op::scatterv || op == Op::allgatherv || op == Op::alltoallv ||
         op == Op::alltoallw || op == Op::reduce_scatter;
}

enum class Mode : std::uint8_t { blocking, nonblocking, persistent, enqueued };
inline constexpr std::array<std::string_view, 4> mode_names{"blocking", "nonblocking", "persistent", "enqueued"};

// An empty array is passed as a pointer that cannot be read.
struct SideArguments {
  void* data = nullptr;
  int count = 0;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  std::vector<int> counts;
  std::vector<int> displacements;
  std::vector<MPI_Aint> wide_displacements;  // for MPI_Neighbor_alltoallw
  std::vector<MPI_Datatype> types;
};

// A broadcast's buffer is `receive`, and so are a reduction's counts and type.
struct Arguments {
  Op op = Op::barrier;
  bool among_neighbours = false;
  SideArguments send;
  SideArguments receive;
  MPI_Op reduction = MPI_OP_NULL;
  int root = 0;
  MPI_Comm comm = MPI_COMM_WORLD;
};

// Makes the call, or for a persistent one its request, and returns MPI's status.
int issue(const Arguments& arguments, Mode mode, MPI_Request* request);

// For arguments that MPI ignores. Open MPI alone reads some of them, and is spared with the option garbage=0.
void* garbage_pointer();
SideArguments garbage_side();

}  // namespace scenario
