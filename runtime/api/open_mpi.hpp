// Open MPI's own versions of the functions that libtrimtab.so defines too. Calling those by name would lead back here.
#pragma once

#include <dlfcn.h>
#include <mpi.h>

#include "core/error.hpp"

namespace trimtab {

template <typename Function>
Function* next_definition(const char* symbol) {
  void* const definition = ::dlsym(RTLD_NEXT, symbol);
  ensure(definition != nullptr, "libtrimtab.so comes before the MPI library in link order");
  return reinterpret_cast<Function*>(definition);
}

#define TRIMTAB_NEXT(function) ::trimtab::next_definition<decltype(function)>(#function)

struct OpenMpi {
  decltype(&PMPI_Barrier) barrier = TRIMTAB_NEXT(PMPI_Barrier);
  decltype(&PMPI_Bcast) bcast = TRIMTAB_NEXT(PMPI_Bcast);
  decltype(&PMPI_Reduce) reduce = TRIMTAB_NEXT(PMPI_Reduce);
  decltype(&PMPI_Allreduce) allreduce = TRIMTAB_NEXT(PMPI_Allreduce);
  decltype(&PMPI_Allgather) allgather = TRIMTAB_NEXT(PMPI_Allgather);
  decltype(&PMPI_Init) init = TRIMTAB_NEXT(PMPI_Init);
  decltype(&PMPI_Init_thread) init_thread = TRIMTAB_NEXT(PMPI_Init_thread);
  decltype(&PMPI_Comm_free) comm_free = TRIMTAB_NEXT(PMPI_Comm_free);
  decltype(&PMPI_Comm_disconnect) comm_disconnect = TRIMTAB_NEXT(PMPI_Comm_disconnect);
  decltype(&PMPI_Type_free) type_free = TRIMTAB_NEXT(PMPI_Type_free);
  decltype(&PMPI_Op_free) op_free = TRIMTAB_NEXT(PMPI_Op_free);
  decltype(&PMPI_Send) send = TRIMTAB_NEXT(PMPI_Send);
  decltype(&PMPI_Bsend) bsend = TRIMTAB_NEXT(PMPI_Bsend);
  decltype(&PMPI_Ssend) ssend = TRIMTAB_NEXT(PMPI_Ssend);
  decltype(&PMPI_Rsend) rsend = TRIMTAB_NEXT(PMPI_Rsend);
  decltype(&PMPI_Isend) isend = TRIMTAB_NEXT(PMPI_Isend);
  decltype(&PMPI_Ibsend) ibsend = TRIMTAB_NEXT(PMPI_Ibsend);
  decltype(&PMPI_Issend) issend = TRIMTAB_NEXT(PMPI_Issend);
  decltype(&PMPI_Irsend) irsend = TRIMTAB_NEXT(PMPI_Irsend);
  decltype(&PMPI_Send_init) send_init = TRIMTAB_NEXT(PMPI_Send_init);
  decltype(&PMPI_Bsend_init) bsend_init = TRIMTAB_NEXT(PMPI_Bsend_init);
  decltype(&PMPI_Ssend_init) ssend_init = TRIMTAB_NEXT(PMPI_Ssend_init);
  decltype(&PMPI_Rsend_init) rsend_init = TRIMTAB_NEXT(PMPI_Rsend_init);
  decltype(&PMPI_Buffer_attach) buffer_attach = TRIMTAB_NEXT(PMPI_Buffer_attach);
  decltype(&PMPI_Buffer_detach) buffer_detach = TRIMTAB_NEXT(PMPI_Buffer_detach);
  decltype(&PMPI_Recv) recv = TRIMTAB_NEXT(PMPI_Recv);
  decltype(&PMPI_Irecv) irecv = TRIMTAB_NEXT(PMPI_Irecv);
  decltype(&PMPI_Recv_init) recv_init = TRIMTAB_NEXT(PMPI_Recv_init);
  decltype(&PMPI_Sendrecv) sendrecv = TRIMTAB_NEXT(PMPI_Sendrecv);
  decltype(&PMPI_Sendrecv_replace) sendrecv_replace = TRIMTAB_NEXT(PMPI_Sendrecv_replace);
  decltype(&PMPI_Probe) probe = TRIMTAB_NEXT(PMPI_Probe);
  decltype(&PMPI_Iprobe) iprobe = TRIMTAB_NEXT(PMPI_Iprobe);
  decltype(&PMPI_Mprobe) mprobe = TRIMTAB_NEXT(PMPI_Mprobe);
  decltype(&PMPI_Improbe) improbe = TRIMTAB_NEXT(PMPI_Improbe);
  decltype(&PMPI_Mrecv) mrecv = TRIMTAB_NEXT(PMPI_Mrecv);
  decltype(&PMPI_Imrecv) imrecv = TRIMTAB_NEXT(PMPI_Imrecv);
  decltype(&PMPI_Start) start = TRIMTAB_NEXT(PMPI_Start);
  decltype(&PMPI_Startall) startall = TRIMTAB_NEXT(PMPI_Startall);
  decltype(&PMPI_Cancel) cancel = TRIMTAB_NEXT(PMPI_Cancel);
  decltype(&PMPI_Request_free) request_free = TRIMTAB_NEXT(PMPI_Request_free);
  decltype(&PMPI_Request_get_status) request_get_status = TRIMTAB_NEXT(PMPI_Request_get_status);
  decltype(&PMPI_Wait) wait = TRIMTAB_NEXT(PMPI_Wait);
  decltype(&PMPI_Waitany) waitany = TRIMTAB_NEXT(PMPI_Waitany);
  decltype(&PMPI_Waitsome) waitsome = TRIMTAB_NEXT(PMPI_Waitsome);
  decltype(&PMPI_Waitall) waitall = TRIMTAB_NEXT(PMPI_Waitall);
  decltype(&PMPI_Test) test = TRIMTAB_NEXT(PMPI_Test);
  decltype(&PMPI_Testany) testany = TRIMTAB_NEXT(PMPI_Testany);
  decltype(&PMPI_Testsome) testsome = TRIMTAB_NEXT(PMPI_Testsome);
  decltype(&PMPI_Testall) testall = TRIMTAB_NEXT(PMPI_Testall);
  decltype(&PMPI_Pack) pack = TRIMTAB_NEXT(PMPI_Pack);
  decltype(&PMPI_Unpack) unpack = TRIMTAB_NEXT(PMPI_Unpack);
  decltype(&PMPI_Pack_external) pack_external = TRIMTAB_NEXT(PMPI_Pack_external);
  decltype(&PMPI_Unpack_external) unpack_external = TRIMTAB_NEXT(PMPI_Unpack_external);
  decltype(&PMPI_Reduce_local) reduce_local = TRIMTAB_NEXT(PMPI_Reduce_local);
#if OMPI_MAJOR_VERSION >= 5
  decltype(&PMPI_Isendrecv) isendrecv = TRIMTAB_NEXT(PMPI_Isendrecv);
  decltype(&PMPI_Isendrecv_replace) isendrecv_replace = TRIMTAB_NEXT(PMPI_Isendrecv_replace);
  decltype(&PMPI_Psend_init) psend_init = TRIMTAB_NEXT(PMPI_Psend_init);
  decltype(&PMPI_Precv_init) precv_init = TRIMTAB_NEXT(PMPI_Precv_init);
#endif
};

inline const OpenMpi& open_mpi() {
  static const OpenMpi functions;
  return functions;
}

// Open MPI refused a call, and has already told the communicator's error handler.
class MpiFailure : public Error {
 public:
  explicit MpiFailure(int status) : Error{Fault::environment, "MPI failed with error {}", status}, status_{status} {}
  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

[[noreturn, gnu::noinline]] inline void throw_mpi_failure(int status) { throw MpiFailure{status}; }

inline void check_mpi(int status) {
  if (status != MPI_SUCCESS) throw_mpi_failure(status);
}

inline bool is_communicator(MPI_Comm comm) { return comm != nullptr && comm != MPI_COMM_NULL; }

// Whose handler is told of an error in a call that names no communicator, window or file. MPI 4 changed that.
inline MPI_Comm objectless_errors() { return OMPI_MAJOR_VERSION >= 5 ? MPI_COMM_SELF : MPI_COMM_WORLD; }

inline bool has_completed(MPI_Request& request) {
  int done = 0;
  check_mpi(open_mpi().test(&request, &done, MPI_STATUS_IGNORE));
  return done != 0;
}

inline int largest_tag() {
  const int* tag = nullptr;
  int found = 0;
  check_mpi(PMPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, static_cast<void*>(&tag), &found));
  return *tag;
}

// Collective. Its errors are returned. Unlike duplicating, splitting runs no attribute callbacks.
inline MPI_Comm private_copy_of_world() {
  MPI_Comm comm = MPI_COMM_NULL;
  check_mpi(PMPI_Comm_split(MPI_COMM_WORLD, 0, 0, &comm));
  PMPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  return comm;
}

inline int rank_in(MPI_Comm comm) {
  int rank = 0;
  check_mpi(PMPI_Comm_rank(comm, &rank));
  return rank;
}

inline int size_of(MPI_Comm comm) {
  int size = 0;
  check_mpi(PMPI_Comm_size(comm, &size));
  return size;
}

}  // namespace trimtab
