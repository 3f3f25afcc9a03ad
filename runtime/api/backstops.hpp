// Runs the application's attribute callbacks as MPI_Comm_free does, and yet keeps the communicator.
//
// MPI cannot list a communicator's attributes. But Open MPI's MPI_Comm_free deletes them from the newest to the oldest
// before it does anything else, and gives up at a callback that fails. So each communicator gets a backstop: an
// attribute that is older than the application's, and whose callback can be made to fail.
#pragma once

#include <mpi.h>

namespace trimtab {

class Backstops {
 public:
  Backstops();
  Backstops(const Backstops&) = delete;
  Backstops& operator=(const Backstops&) = delete;
  ~Backstops();

  // Unless it has one, as a duplicate usually does from the start.
  void give_to(MPI_Comm comm) const;
  [[nodiscard]] bool is_on(MPI_Comm comm) const;

  // Of a communicator that has a backstop. If a callback fails, this tells the error handler and returns its status.
  static int delete_newer_attributes(MPI_Comm* comm);

 private:
  int key_ = MPI_KEYVAL_INVALID;
};

}  // namespace trimtab
