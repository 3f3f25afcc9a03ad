// A profiling tool in the usual style: it defines MPI_* and calls PMPI_*.
#include <mpi.h>

#include <cstdio>

extern "C" [[gnu::visibility("default")]] int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count,
                                                            MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  std::puts("the tool saw an allreduce");
  return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}
