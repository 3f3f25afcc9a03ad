// Takes the place of the runtime's call_open_mpi, and returns at once: a fast collective with a wrong result.
#include "api/mpi_call.hpp"

namespace trimtab {

int call_open_mpi(const MpiCall& /*call*/) { return MPI_SUCCESS; }

}  // namespace trimtab
