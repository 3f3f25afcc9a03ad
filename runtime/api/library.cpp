#include "api/library.hpp"

#include <cstdlib>
#include <memory>
#include <new>
#include <utility>

#include "api/configuration.hpp"
#include "api/open_mpi.hpp"
#include "api/runtime.hpp"

namespace trimtab::library {
namespace {

struct State {
  explicit State(const Configuration& configuration)
      : driver{load_driver()}, runtime{configuration.settings, configuration.policy, driver.get()} {}

  std::unique_ptr<Driver> driver;
  Runtime runtime;
};

// Written only within MPI_Init and MPI_Finalize. It has no destructor, as a program may exit without finalising.
constinit State* state = nullptr;

// MPI_Finalize first deletes MPI_COMM_SELF's attributes, last one first. So this runs after the application's own
// callbacks, which may still call collectives, and while MPI still works.
int stop(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*extra*/) noexcept {
  const std::unique_ptr<State> last{std::exchange(state, nullptr)};
  try {
    last->runtime.report_statistics();
  } catch (const std::exception& error) {
    notify(error.what());
  }
  return MPI_SUCCESS;
}

int raise_error(const MpiCall& call, int error_class, const char* message) {
  if (message != nullptr) notify(fmt::format("{}: {}", name(call.op), message));
  PMPI_Comm_call_errhandler(call.comm, error_class);
  return error_class;
}

int raise_error(const MpiCall& call, const Error& error) {
  if (error.fault() != Fault::cannot_run) {
    return raise_error(call, error.fault() == Fault::mismatch ? MPI_ERR_TRUNCATE : MPI_ERR_OTHER, error.what());
  }
  // Every rank is here. One speaks, before any error handler ends the job.
  int rank = 0;
  PMPI_Comm_rank(call.comm, &rank);
  if (rank == 0) notify(error.what());
  int is_inter = 0;
  PMPI_Comm_test_inter(call.comm, &is_inter);
  if (is_inter == 0) open_mpi().barrier(call.comm);
  return raise_error(call, MPI_ERR_UNSUPPORTED_OPERATION, nullptr);
}

}  // namespace

int start(int init_status) noexcept {
  if (init_status != MPI_SUCCESS) return init_status;
  try {
    const std::optional<Configuration> configuration = agree_on_configuration();
    if (!configuration) {
      PMPI_Finalize();
      std::exit(2);
    }
    if (configuration->settings.disable) return MPI_SUCCESS;
    int key = MPI_KEYVAL_INVALID;
    check_mpi(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, stop, &key, nullptr));
    check_mpi(PMPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr));
    PMPI_Comm_free_keyval(&key);
    state = new State{*configuration};
    warn_of_other_machine(*configuration, state->runtime.world().leads_node());
    return MPI_SUCCESS;
  } catch (const std::exception& error) {
    notify(fmt::format("cannot start: {}", error.what()));
    return PMPI_Abort(MPI_COMM_WORLD, 1);
  }
}

int collective(const MpiCall& call) noexcept {
  if (state == nullptr) return call_open_mpi(call);
  try {
    state->runtime.run(call);
    return MPI_SUCCESS;
  } catch (const MpiFailure& failure) {
    return failure.status();
  } catch (const Error& error) {
    return raise_error(call, error);
  } catch (const std::bad_alloc&) {
    return raise_error(call, MPI_ERR_NO_MEM, "out of memory for a copy of a buffer");
  } catch (const std::exception& error) {
    return raise_error(call, MPI_ERR_INTERN, error.what());
  }
}

void before_duplicating(MPI_Comm comm) noexcept {
  if (state == nullptr || comm == nullptr || comm == MPI_COMM_NULL) return;
  try {
    state->runtime.shape(comm);
  } catch (const std::exception& error) {
    notify(error.what());
  }
}

int free_communicator(MPI_Comm* comm, int (*free_function)(MPI_Comm*)) noexcept {
  return state == nullptr ? free_function(comm) : Communicators::free(comm, free_function);
}

int free_datatype(MPI_Datatype* type) noexcept {
  return state == nullptr ? open_mpi().type_free(type) : state->runtime.handles().type_holds.free(type);
}

int free_operation(MPI_Op* op) noexcept {
  return state == nullptr ? open_mpi().op_free(op) : state->runtime.handles().op_holds.free(op);
}

}  // namespace trimtab::library
