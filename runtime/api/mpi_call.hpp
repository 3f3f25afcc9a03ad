#pragma once

#include <mpi.h>

#include "core/problem.hpp"

namespace trimtab {

// A collective's arguments as the application passed them. Bcast's buffer is `receive` on every rank, and the
// reductions give their one count and type on both sides.
struct MpiCall {
  Operation op = Operation::barrier;
  const void* send = nullptr;
  int send_count = 0;
  MPI_Datatype send_type = MPI_DATATYPE_NULL;
  void* receive = nullptr;
  int receive_count = 0;
  MPI_Datatype receive_type = MPI_DATATYPE_NULL;
  MPI_Op reduction = MPI_OP_NULL;
  int root = 0;
  MPI_Comm comm = MPI_COMM_NULL;
};

// Hands the call to Open MPI unchanged, and returns its status.
int call_open_mpi(const MpiCall& call);

}  // namespace trimtab
