#include "api/mpi_call.hpp"

#include "api/open_mpi.hpp"

namespace trimtab {

int call_open_mpi(const MpiCall& call) {
  const OpenMpi& mpi = open_mpi();
  const auto& [op, send, send_count, send_type, receive, count, type, reduction, root, comm] = call;
  switch (op) {
    case Operation::barrier: return mpi.barrier(comm);
    case Operation::bcast: return mpi.bcast(receive, count, type, root, comm);
    case Operation::reduce: return mpi.reduce(send, receive, count, type, reduction, root, comm);
    case Operation::allreduce: return mpi.allreduce(send, receive, count, type, reduction, comm);
    case Operation::allgather: return mpi.allgather(send, send_count, send_type, receive, count, type, comm);
    case Operation::alltoall: return mpi.alltoall(send, send_count, send_type, receive, count, type, comm);
    case Operation::p2p: break;
  }
  return MPI_ERR_INTERN;
}

}  // namespace trimtab
