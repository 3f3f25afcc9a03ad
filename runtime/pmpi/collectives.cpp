#include "api/library.hpp"
#include "pmpi/entry_point.hpp"

using trimtab::Operation;
using trimtab::library::collective;

TRIMTAB_ENTRY_POINT(Barrier, (MPI_Comm comm), (comm)) { return collective({.op = Operation::barrier, .comm = comm}); }

TRIMTAB_ENTRY_POINT(Bcast, (void* buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm),
                    (buffer, count, datatype, root, comm)) {
  return collective(
      {Operation::bcast, nullptr, 0, MPI_DATATYPE_NULL, buffer, count, datatype, MPI_OP_NULL, root, comm});
}

TRIMTAB_ENTRY_POINT(Reduce,
                    (const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op, int root,
                     MPI_Comm comm),
                    (sendbuf, recvbuf, count, datatype, op, root, comm)) {
  return collective({Operation::reduce, sendbuf, count, datatype, recvbuf, count, datatype, op, root, comm});
}

TRIMTAB_ENTRY_POINT(Allreduce,
                    (const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm),
                    (sendbuf, recvbuf, count, datatype, op, comm)) {
  return collective({Operation::allreduce, sendbuf, count, datatype, recvbuf, count, datatype, op, 0, comm});
}

TRIMTAB_ENTRY_POINT(Allgather,
                    (const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf, int recvcount,
                     MPI_Datatype recvtype, MPI_Comm comm),
                    (sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm)) {
  return collective(
      {Operation::allgather, sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, MPI_OP_NULL, 0, comm});
}

TRIMTAB_ENTRY_POINT(Alltoall,
                    (const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf, int recvcount,
                     MPI_Datatype recvtype, MPI_Comm comm),
                    (sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm)) {
  return collective(
      {Operation::alltoall, sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, MPI_OP_NULL, 0, comm});
}
