#include "api/backstops.hpp"

#include <ranges>
#include <utility>
#include <vector>

#include "api/components.hpp"
#include "api/open_mpi.hpp"

namespace trimtab {
namespace {

// A duplicate gets its attributes in the order of Open MPI's hash table, whose first two sizes these are. A multiple
// of both comes first.
constexpr int leading_key_factor = 31 * 91;

struct Stopping {
  MPI_Comm comm;
  MPI_Errhandler handler = nullptr;  // the application's, once the backstop has been reached
};
thread_local constinit Stopping* stopping = nullptr;

int stop_if_asked(MPI_Comm comm, int /*key*/, void* /*value*/, void* /*extra*/) {
  if (stopping == nullptr || stopping->comm != comm) return MPI_SUCCESS;
  PMPI_Comm_get_errhandler(comm, &stopping->handler);
  PMPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  return MPI_ERR_OTHER;
}

}  // namespace

Backstops::Backstops() {
  // These two keep what their pending collectives need in an attribute, which is newer than a duplicate's copies.
  const bool is_inherited = !component_is_enabled("ucc") && !component_is_enabled("hcoll");
  std::vector<int> keys;
  while (keys.empty() || keys.back() % leading_key_factor != 0) {
    check_mpi(PMPI_Comm_create_keyval(is_inherited ? MPI_COMM_DUP_FN : MPI_COMM_NULL_COPY_FN, stop_if_asked,
                                      &keys.emplace_back(), nullptr));
  }
  key_ = keys.back();
  keys.pop_back();
  for (int& spare : keys | std::views::reverse) PMPI_Comm_free_keyval(&spare);  // the other order is quadratic

  MPI_Comm parent = MPI_COMM_NULL;
  check_mpi(PMPI_Comm_get_parent(&parent));
  for (MPI_Comm comm : {MPI_COMM_WORLD, MPI_COMM_SELF, parent}) {
    if (comm != MPI_COMM_NULL) give_to(comm);
  }
}

// Within MPI_Finalize, that of MPI_COMM_SELF has gone already. Elsewhere it would keep the key from the next runtime.
Backstops::~Backstops() {
  if (is_on(MPI_COMM_SELF)) PMPI_Comm_delete_attr(MPI_COMM_SELF, key_);
  PMPI_Comm_delete_attr(MPI_COMM_WORLD, key_);
  PMPI_Comm_free_keyval(&key_);
}

void Backstops::give_to(MPI_Comm comm) const {
  if (!is_on(comm)) PMPI_Comm_set_attr(comm, key_, nullptr);
}

bool Backstops::is_on(MPI_Comm comm) const {
  void* value = nullptr;
  int found = 0;
  PMPI_Comm_get_attr(comm, key_, static_cast<void*>(&value), &found);
  return found != 0;
}

int Backstops::delete_newer_attributes(MPI_Comm* comm) {
  Stopping own{*comm};
  Stopping* const outer = std::exchange(stopping, &own);  // a callback may free another communicator
  const int status = open_mpi().comm_free(comm);
  stopping = outer;
  if (own.handler == nullptr) return status;
  PMPI_Comm_set_errhandler(*comm, own.handler);
  return PMPI_Errhandler_free(&own.handler);
}

}  // namespace trimtab
