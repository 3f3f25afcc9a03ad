#pragma once

#include <mpi.h>

#include <memory>

#include "api/mpi_call.hpp"
#include "coll/policy.hpp"
#include "core/settings.hpp"
#include "memory/device.hpp"

namespace trimtab {

// Everything that trimtab keeps for one process. The library makes one in MPI_Init; the benchmark makes its own.
class Runtime {
 public:
  // Collective over MPI_COMM_WORLD. `driver` is null in a process that cannot see a GPU, and must outlive this.
  // Settings::table and Settings::force play no part: they are in `policy`.
  Runtime(const Settings& settings, Policy policy, Driver* driver);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();  // before MPI is finalised

  // Runs a blocking collective, by `plan` if one is given. Throws Error.
  Outcome run(const MpiCall& call, const Plan* plan = nullptr);

  // Collective on first use.
  Shape shape(MPI_Comm comm);
};

}  // namespace trimtab
