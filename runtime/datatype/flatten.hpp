#pragma once

#include <mpi.h>

#include <memory>

#include "datatype/layout.hpp"

namespace trimtab {

// Decodes any datatype. Throws Fault::environment if MPI will not describe it.
std::shared_ptr<const Layout> flatten(MPI_Datatype type);

}  // namespace trimtab
