#include "api/library.hpp"

#include <cstdlib>
#include <memory>
#include <utility>
#include <vector>

#include "api/configuration.hpp"
#include "api/errors.hpp"
#include "api/open_mpi.hpp"
#include "api/profiler/report.hpp"
#include "api/profiler/watches.hpp"
#include "api/runtime.hpp"
#include "api/steering.hpp"
#include "api/stream/streams.hpp"
#include "core/mvapich.hpp"

namespace trimtab::library {
namespace {

struct State {
  State(const Configuration& configuration, ProfileOrder order)
      : driver{configuration.settings.gpu ? load_driver() : nullptr},
        runtime{configuration.settings, configuration.policy, driver.get()},
        steering{configuration.settings, runtime},
        profile_order{std::move(order)} {
    if (profile_order.is_wanted) profiler.emplace(configuration.settings, runtime, driver.get());
  }

  std::unique_ptr<Driver> driver;
  Runtime runtime;
  Steering steering;
  ProfileOrder profile_order;
  std::optional<Profiler> profiler;
};

// Written only within MPI_Init and MPI_Finalize. It has no destructor, as a program may exit without finalising.
constinit State* state = nullptr;
constinit const Settings* settled = nullptr;  // it outlasts `state`

// MPI_Finalize first deletes MPI_COMM_SELF's attributes, last one first. So this runs after the application's own
// callbacks, which may still call collectives, and while MPI still works.
int stop(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*extra*/) noexcept {
  profiler = nullptr;
  try {
    state->runtime.drain();
    state->runtime.report_statistics();
  } catch (const std::exception& error) {
    notify(error.what());
  }
  if (state->profiler) report_profile(*state->profiler, state->profile_order);
  delete std::exchange(state, nullptr);
  return MPI_SUCCESS;
}

int raise_error(const MpiCall& call, Failure failure) {
  if (failure.reported) return failure.error_class;
  if (failure.error_class != MPI_ERR_UNSUPPORTED_OPERATION || call.form != Form::blocking) {
    if (!failure.message.empty()) failure.message = fmt::format("{}: {}", name(call.op), failure.message);
    return raise_failure(call.comm, failure);
  }
  // Every rank is here. One speaks, before any error handler ends the job.
  int rank = 0;
  PMPI_Comm_rank(call.comm, &rank);
  if (rank == 0) notify(failure.message);
  int is_inter = 0;
  PMPI_Comm_test_inter(call.comm, &is_inter);
  if (is_inter == 0) open_mpi().barrier(call.comm);
  return raise_failure(call.comm, {failure.error_class});
}

[[gnu::noinline]] int profiled_collective(const MpiCall& call) noexcept {
  CollectiveWatch watch{*profiler, call};
  try {
    const Outcome outcome = state->runtime.run(call);
    watch.end(&outcome);
    return MPI_SUCCESS;
  } catch (...) {
    watch.end(nullptr);
    return raise_error(call, failure_of(std::current_exception()));
  }
}

void warn_if_nothing_offloads() {
  const Communicator& everyone = state->runtime.communicators().find(MPI_COMM_WORLD);
  const Libraries& libraries = everyone.group->facts().libraries;
  if (everyone.rank != 0 || libraries.ucc || libraries.hcoll) return;
  notify("TRIMTAB_OFFLOAD (MV2_ENABLE_SHARP) has no effect: SHARP needs an Open MPI with UCC or HCOLL enabled");
}

[[noreturn]] void stop_for_bad_input() {
  PMPI_Finalize();
  std::exit(2);
}

int pass_table_on(MPI_Comm parent, MPI_Comm made, bool is_pending) noexcept {
  try {
    state->runtime.communicators().bequeath(parent, made, is_pending);
    return MPI_SUCCESS;
  } catch (...) {
    return raise_failure(parent, failure_of(std::current_exception()));
  }
}

int leave(const MPI_Comm* comm, bool disconnects, const std::function<int()>& free) {
  if (Streams* const used = state != nullptr ? state->runtime.streams_in_use() : nullptr) used->sweep();
  if (state != nullptr && comm != nullptr) state->runtime.communicators().disinherit(*comm);
  if (profiler != nullptr && comm != nullptr) profiler->forget_communicator(*comm);
  PointToPoint* const messages = point_to_point();
  return messages != nullptr && comm != nullptr ? messages->leave(*comm, disconnects, free) : free();
}

}  // namespace

constinit Profiler* profiler = nullptr;

bool prepare() noexcept {
  try {
    const Settings settings = settings_from_environment();
    if (settings.disable) return false;
    pass_settings_down(settings);
    return needs_progress_thread(settings.progress_thread) || program_uses_streams();
  } catch (const std::exception&) {
    return false;  // start() reports it
  }
}

int start(int init_status) noexcept {
  if (init_status != MPI_SUCCESS) return init_status;
  try {
    const std::optional<Configuration> configuration = agree_on_configuration();
    if (!configuration) stop_for_bad_input();
    settled = new Settings{configuration->settings};
    if (configuration->settings.disable) return MPI_SUCCESS;
    std::optional<ProfileOrder> order = agree_on_profile(configuration->settings);
    if (!order) stop_for_bad_input();
    int key = MPI_KEYVAL_INVALID;
    check_mpi(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, stop, &key, nullptr));
    check_mpi(PMPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr));
    PMPI_Comm_free_keyval(&key);
    state = new State{*configuration, *std::move(order)};
    warn_of_other_machine(*configuration, state->runtime.world().leads_node());
    if (configuration->settings.offload) warn_if_nothing_offloads();
    if (state->profiler) profiler = &*state->profiler;
    return MPI_SUCCESS;
  } catch (const std::exception& error) {
    notify(fmt::format("cannot start: {}", error.what()));
    return PMPI_Abort(MPI_COMM_WORLD, 1);
  }
}

// No rank returns from Open MPI's call before all have stopped the library. Each then frees its own shared memory,
// where otherwise the last to stop would free the whole node's.
int finish() noexcept {
  std::vector<std::shared_ptr<Segment>> regions;
  if (state != nullptr) regions = state->runtime.world().own_regions();
  return TRIMTAB_NEXT(PMPI_Finalize)();
}

int collective(const MpiCall& call) noexcept {
  if (state == nullptr) return call_open_mpi(call);
  if (profiler != nullptr) [[unlikely]] {
    return profiled_collective(call);
  }
  try {
    state->runtime.run(call);
    return MPI_SUCCESS;
  } catch (...) {
    return raise_error(call, failure_of(std::current_exception()));
  }
}

PointToPoint* point_to_point() noexcept { return state == nullptr ? nullptr : state->runtime.point_to_point(); }

Steering* steering() noexcept { return state == nullptr ? nullptr : &state->steering; }

const Settings* settings() noexcept { return settled; }

OneSided* one_sided() noexcept { return state == nullptr ? nullptr : state->runtime.one_sided(); }

Files* files() noexcept { return state == nullptr ? nullptr : state->runtime.files(); }

Streams& streams() {
  if (state != nullptr) return state->runtime.streams();
  throw Error{Fault::cannot_run, "streams work between MPI_Init and MPI_Finalize, and not under TRIMTAB_DISABLE=1"};
}

Requests* own_requests() noexcept {
  return state != nullptr && state->runtime.requests().is_in_use() ? &state->runtime.requests() : nullptr;
}

int after_connecting(int status, const MPI_Comm* comm) noexcept {
  if (state != nullptr && status == MPI_SUCCESS && *comm != MPI_COMM_NULL) state->runtime.communicators().greet(*comm);
  return status;
}

int after_creating(int status, MPI_Comm parent, const MPI_Comm* comm) noexcept {
  if (state == nullptr || status != MPI_SUCCESS || *comm == MPI_COMM_NULL) return status;
  state->runtime.communicators().greet(*comm);
  try {
    if (profiler != nullptr) profiler->add_communicator(*comm);
  } catch (const std::exception& error) {
    notify(fmt::format("the profile will be incomplete: {}", error.what()));
  }
  return parent == MPI_COMM_NULL ? status : pass_table_on(parent, *comm, false);
}

int after_duplicating_later(int status, MPI_Comm parent, const MPI_Comm* comm) noexcept {
  if (state == nullptr || status != MPI_SUCCESS) return status;
  if (profiler != nullptr) profiler->add_duplicate(parent, *comm);
  return pass_table_on(parent, *comm, true);
}

int pass_streams_on(int status, MPI_Comm parent, const MPI_Comm* comm) noexcept {
  Streams* const used = state != nullptr ? state->runtime.streams_in_use() : nullptr;
  try {
    if (used != nullptr && status == MPI_SUCCESS) used->bequeath(parent, *comm);
    return status;
  } catch (...) {
    return raise_failure(parent, failure_of(std::current_exception()));
  }
}

void before_messages_of_open_mpis() noexcept {
  try {
    if (PointToPoint* const messages = point_to_point()) messages->post_started_sends();
  } catch (const std::exception& error) {
    notify(error.what());
  }
}

void before_duplicating(MPI_Comm comm, Form form) noexcept {
  if (state == nullptr || !is_communicator(comm)) return;
  try {
    state->runtime.shape(comm);
    if (form != Form::blocking) state->runtime.make_way_for_duplicating(comm);
  } catch (const std::exception& error) {
    notify(error.what());
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): a communicator that is held has been described already
int free_communicator(MPI_Comm* comm) noexcept {
  return leave(comm, false, [comm] {
    if (own_requests() != nullptr && comm != nullptr) state->runtime.end_unowned_holds(*comm);
    return state == nullptr ? open_mpi().comm_free(comm) : state->runtime.free_communicator(comm);
  });
}

// NOLINTNEXTLINE(bugprone-exception-escape): likewise
int disconnect_communicator(MPI_Comm* comm) noexcept {
  return leave(comm, true, [comm] {
    if (own_requests() != nullptr && comm != nullptr) state->runtime.end_unowned_holds(*comm);
    return state == nullptr ? open_mpi().comm_disconnect(comm) : Communicators::free(comm, open_mpi().comm_disconnect);
  });
}

int free_datatype(MPI_Datatype* type) noexcept {
  return state == nullptr ? open_mpi().type_free(type) : state->runtime.handles().type_holds.free(type);
}

int free_operation(MPI_Op* op) noexcept {
  return state == nullptr ? open_mpi().op_free(op) : state->runtime.handles().op_holds.free(op);
}

}  // namespace trimtab::library
