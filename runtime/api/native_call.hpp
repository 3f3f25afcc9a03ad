#pragma once

#include <memory>

#include "api/arguments.hpp"
#include "api/mpi_call.hpp"
#include "api/world.hpp"
#include "coll/request.hpp"
#include "memory/pool.hpp"

namespace trimtab {

// Open MPI's collective, on host copies of the buffers that it cannot reach or is known to get wrong. Throws
// MpiFailure.
class NativeCall final : public Native {
 public:
  NativeCall(const MpiCall& call, const Arguments& arguments, const Communicator& comm, Pool& pool);
  NativeCall(const NativeCall&) = delete;
  NativeCall& operator=(const NativeCall&) = delete;
  ~NativeCall() override;

  [[nodiscard]] bool needs_adapting(bool with_own_loop) const;

  // After a blocking call has run: what Open MPI was given, unless that refers to copies, types or loops of its own.
  [[nodiscard]] const MpiCall* as_passed() const;

  // For a call that does not block, both within the application's own: prepare() once, then start() for each run. They
  // may wait for this rank's GPU.
  void prepare(bool with_own_loop);
  void start(const World& world);

  // Makes a blocking call, or awaits one that has been started.
  Task run(bool with_own_loop) override;

 private:
  class Adapted;

  Task run_adapted(bool with_own_loop);

  const MpiCall& call_;
  const Arguments& arguments_;
  const Communicator& comm_;
  Pool& pool_;
  std::unique_ptr<Adapted> adapted_;
  MPI_Request request_ = MPI_REQUEST_NULL;
};

}  // namespace trimtab
