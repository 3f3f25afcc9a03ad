#pragma once

#include "api/communicators.hpp"
#include "api/mpi_call.hpp"
#include "coll/request.hpp"
#include "memory/pool.hpp"

namespace trimtab {

// Open MPI's blocking collective, on host copies of the buffers that it cannot reach. Throws MpiFailure.
class NativeCall final : public Native {
 public:
  NativeCall(const MpiCall& call, const Request& request, const Communicator& comm, Pool& pool)
      : call_{call}, request_{request}, comm_{comm}, pool_{pool} {}

  Task run(bool with_own_loop) override;

 private:
  Task run_adapted(bool with_own_loop);

  const MpiCall& call_;
  const Request& request_;
  const Communicator& comm_;
  Pool& pool_;
};

}  // namespace trimtab
