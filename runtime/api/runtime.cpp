#include "api/runtime.hpp"

#include <chrono>
#include <utility>

#include "api/consensus.hpp"
#include "api/counters.hpp"
#include "api/files.hpp"
#include "api/following_driver.hpp"
#include "api/one_sided.hpp"
#include "api/sites.hpp"
#include "api/stream/streams.hpp"
#include "transport/nccl.hpp"

namespace trimtab {

Runtime::Runtime(const Settings& settings, Policy policy, Driver* driver)
    : following_driver_{FollowingDriver::around(driver, settings.rebind)},
      world_{settings, driver != nullptr},
      pool_{settings.pool_bytes},
      addresses_{largest_tag()},
      sites_{gather_sites(world_)},
      resources_{.pool = &pool_,
                 .node = world_.node(),
                 .driver = following_driver_ ? following_driver_.get() : driver,
                 .gpu_job = world_.any_gpu(),
                 .checks = holds_for_any(MPI_COMM_WORLD, settings.check),
                 .wire = &wire_,
                 .addresses = &addresses_,
                 .sites = sites_},
      handles_{world_.private_comm()},
      engine_{world_, settings.progress_thread},
      requests_{std::make_unique<Requests>(engine_)},
      collectives_{world_, resources_, handles_, engine_, *requests_, nullptr} {
  if (driver != nullptr && settings.ipc && world_.node() != nullptr) {
    resources_.ipc =
        &ipc_.emplace(*world_.node(), *driver, Ipc::Limits{settings.ipc_cache_entries, settings.ipc_cache_bytes});
  }
  nccl_ = make_nccl(driver, {settings.nccl_communicators, std::chrono::seconds{settings.nccl_seconds}});
  resources_.nccl = nccl_.get();
  // A rank without it keeps only its own communicators from using it.
  resources_.libraries.nccl = world_.any_gpu() && holds_for_any(MPI_COMM_WORLD, nccl_ != nullptr);
  if (holds_for_any(MPI_COMM_WORLD, settings.stats)) collectives_.statistics = &statistics_.emplace();
  if (statistics_) collectives_.components = &components_.emplace();
  offload_.emplace(resources_, collectives_.components);
  communicators_.emplace(world_, resources_, std::move(policy));
  make_streams_ = [this, driver, slab_bytes = settings.staging_bytes, pool_bytes = settings.pool_bytes] {
    return std::make_unique<Streams>(Streams::Setup{world_, resources_, handles_, *communicators_, engine_,
                                                    collectives_.statistics, point_to_point(), driver, slab_bytes,
                                                    pool_bytes});
  };
  if (!world_.any_gpu()) return;
  const Office::Setup setup{settings, world_, resources_, handles_, *communicators_, engine_, collectives_.statistics};
  point_to_point_.emplace(setup, *requests_);
  one_sided_ = std::make_unique<OneSided>(setup, *requests_);
  files_ = std::make_unique<Files>(setup, *requests_);
}

// Requests hold on to all else.
Runtime::~Runtime() {
  streams_in_use_.store(nullptr, std::memory_order_relaxed);
  streams_.reset();
  requests_.reset();
}

Streams& Runtime::streams() {
  std::call_once(streams_made_, [this] {
    streams_ = make_streams_();
    streams_in_use_.store(streams_.get(), std::memory_order_release);
  });
  return *streams_;
}

Outcome Runtime::run(const MpiCall& call, const Plan* plan) {
  if (!is_communicator(call.comm)) {
    check_mpi(call_open_mpi(call));
    return {{.op = call.op}};
  }
  Communicator& comm = communicators_->find(call.comm);
  if (Streams* const used = streams_in_use()) used->require_uncaptured(call);
  if (ipc_) ipc_->tidy();
  if (call.form != Form::blocking) {
    hand_out_collective(collectives_, call, comm, plan);
    return {{.op = call.op}};
  }
  // In a function of its own the outcome is made in place.
  return [&] {
    const CallMeter meter;
    const Outcome outcome = run_blocking(collectives_, call, comm, plan);
    meter.count(outcome, comm.plan);
    collectives_.record(call, comm, outcome);
    return outcome;
  }();
}

void Runtime::end_unowned_holds(MPI_Comm comm) {
  if (handles().comm_holds.is_held(comm)) {
    const std::weak_ptr<void> opening = communicators().find(comm).unowned_opening;
    engine_.advance_until([&] {
      const Engine::Lock lock{engine_};  // the work ends in the same turn as its token
      return opening.expired();
    });
  }
  requests().sweep();
}

int Runtime::free_communicator(MPI_Comm* comm) {
  const bool is_held = comm != nullptr && handles_.comm_holds.is_held(*comm);
  const int status = is_held ? communicators_->delete_attributes(*comm) : MPI_SUCCESS;
  return status == MPI_SUCCESS ? handles_.comm_holds.free(comm) : status;
}

// Collectives that are left have no request. Their peers have made the matching calls, unless the program is wrong.
void Runtime::drain() {
  if (point_to_point_) point_to_point_->drain();
  if (streams_) streams_->drain();
  // A stream that has ended may have left messages in this rank's GPU memory, for a slower one to fetch.
  if (point_to_point_) point_to_point_->meet_all_ranks();
  if (one_sided_) one_sided_->drain();
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{10};
  engine_.advance_until([&] {
    const Engine::Lock lock{engine_};
    bool any = false;
    engine_.for_each_job([&](EngineJob& job) {
      const auto* const work = dynamic_cast<Work*>(&job);
      any |= work != nullptr && work->is_collective();
    });
    return !any || std::chrono::steady_clock::now() > deadline;
  });
  requests_->sweep();
}

void Runtime::report_statistics() const {
  if (statistics_) statistics_->report();
  if (components_) components_->report();
}

}  // namespace trimtab
