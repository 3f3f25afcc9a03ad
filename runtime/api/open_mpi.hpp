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
  decltype(&PMPI_Alltoall) alltoall = TRIMTAB_NEXT(PMPI_Alltoall);
  decltype(&PMPI_Init) init = TRIMTAB_NEXT(PMPI_Init);
  decltype(&PMPI_Init_thread) init_thread = TRIMTAB_NEXT(PMPI_Init_thread);
  decltype(&PMPI_Comm_free) comm_free = TRIMTAB_NEXT(PMPI_Comm_free);
  decltype(&PMPI_Comm_disconnect) comm_disconnect = TRIMTAB_NEXT(PMPI_Comm_disconnect);
  decltype(&PMPI_Type_free) type_free = TRIMTAB_NEXT(PMPI_Type_free);
  decltype(&PMPI_Op_free) op_free = TRIMTAB_NEXT(PMPI_Op_free);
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

inline void check_mpi(int status) {
  if (status != MPI_SUCCESS) [[unlikely]] {
    throw MpiFailure{status};
  }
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
