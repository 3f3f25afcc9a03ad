#pragma once

#include <mpi.h>

#include <exception>
#include <string>

namespace trimtab {

// An exception as MPI would report it.
struct Failure {
  int error_class = MPI_SUCCESS;
  bool reported = false;  // Open MPI has already told the error handler
  std::string message;    // empty if the class says it all

  explicit operator bool() const { return error_class != MPI_SUCCESS; }
};

Failure failure_of(const std::exception_ptr& exception);

// Prints the failure and tells the communicator's error handler, unless that is done. Returns its class.
int raise_failure(MPI_Comm comm, const Failure& failure);

}  // namespace trimtab
