#include "api/runtime.hpp"

#include <utility>

#include "api/consensus.hpp"
#include "api/native_call.hpp"
#include "coll/execution.hpp"
#include "coll/registry.hpp"

namespace trimtab {

Runtime::Runtime(const Settings& settings, Policy policy, Driver* driver)
    : world_{settings, driver != nullptr},
      pool_{settings.pool_bytes},
      resources_{.pool = &pool_, .node = world_.node(), .driver = driver, .gpu_job = world_.gpu_job()},
      handles_{world_.private_comm()},
      communicators_{world_, std::move(policy)} {
  if (driver != nullptr && settings.ipc && world_.node() != nullptr) {
    resources_.ipc =
        &ipc_.emplace(*world_.node(), *driver, Ipc::Limits{settings.ipc_cache_entries, settings.ipc_cache_bytes});
  }
  if (holds_for_any(MPI_COMM_WORLD, settings.stats)) statistics_.emplace();
  if (!world_.any_gpu()) return;
  point_to_point_.emplace(
      Office::Setup{settings, world_, resources_, handles_, communicators_, statistics_ ? &*statistics_ : nullptr});
}

Outcome Runtime::run(const MpiCall& call, const Plan* plan) {
  if (call.comm == nullptr || call.comm == MPI_COMM_NULL) {
    check_mpi(call_open_mpi(call));
    return {{.op = call.op}};
  }
  Communicator& comm = communicators_.find(call.comm);
  const bool counts = statistics_ && comm.rank == 0;
  if (ipc_) ipc_->tidy();
  const Outcome outcome = serve(call, comm, plan != nullptr ? *plan : *comm.plan);
  if (counts) statistics_->count(outcome);
  return outcome;
}

Arguments Runtime::read_arguments(const MpiCall& call, Communicator& comm) {
  try {
    return {call, comm, handles_, resources_};
  } catch (...) {
    communicators_.open_channel(comm);
    if (comm.group.channel != nullptr) world_.complete(abandon_call(*world_.node(), *comm.group.channel));
    throw;
  }
}

Outcome Runtime::serve(const MpiCall& call, Communicator& comm, const Plan& plan) {
  Arguments arguments = read_arguments(call, comm);
  Request& request = arguments.request();
  NativeCall native{call, request, comm, pool_};
  request.native = &native;

  if (arguments.form() == Arguments::Form::regular) [[likely]] {
    if (comm.wants_channel) communicators_.open_channel(comm);
    Execution execution{resources_, comm.group, plan, request};
    world_.complete(execution.run());
    return execution.outcome();
  }

  Outcome outcome{{.op = call.op, .bytes = request.bytes, .shape = comm.group.shape}};
  if (arguments.form() == Arguments::Form::as_is) {
    check_mpi(call_open_mpi(call));
  } else if (arguments.form() == Arguments::Form::irregular) {
    const bool with_own_loop = request.reduction != nullptr && !request.reduction->native_is_exact;
    world_.complete(native.run(with_own_loop));
    outcome.choice = parse_choice(catalogue(), call.op, with_own_loop ? "native_exact" : "native");
  }
  return outcome;
}

void Runtime::report_statistics() const {
  if (statistics_) statistics_->report();
}

}  // namespace trimtab
