#include "api/communicators.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <ranges>
#include <utility>

#include "api/introduction.hpp"

namespace trimtab {
namespace {

// Counts freed communicators, whose handles MPI reuses. Relaxed order suffices: the application orders a handle's
// release before its next use.
std::atomic<std::uint64_t> communicators_freed = 0;

struct LastUsed {
  MPI_Comm handle;
  Communicator* state;
  std::uint64_t freed_before;
};
[[gnu::tls_model("initial-exec")]] thread_local constinit LastUsed last_used{};

// The communicators that this thread is freeing; one callback may free another.
struct Dying {
  MPI_Comm handle;
  Dying* outer;
  bool lingers;  // only its attributes are going
  std::shared_ptr<Communicator> state;
};
thread_local constinit Dying* dying = nullptr;

int while_dying(MPI_Comm* comm, bool lingers, int (*free_function)(MPI_Comm*)) {
  last_used = {};
  Dying entry{*comm, dying, lingers};
  dying = &entry;
  const int status = free_function(comm);
  dying = entry.outer;
  return status;
}

std::vector<int> world_ranks(MPI_Comm comm, int (*get_group)(MPI_Comm, MPI_Group*)) {
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Group world = MPI_GROUP_NULL;
  int size = 0;
  check_mpi(get_group(comm, &group));
  PMPI_Comm_group(MPI_COMM_WORLD, &world);
  PMPI_Group_size(group, &size);
  std::vector<int> ranks(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  // Translating takes quadratic time, and duplicates of MPI_COMM_WORLD share its group.
  if (group != world) PMPI_Group_translate_ranks(group, size, std::vector{ranks}.data(), world, ranks.data());
  PMPI_Group_free(&group);
  PMPI_Group_free(&world);
  return ranks;
}

bool any_stranger(const std::vector<int>& ranks) { return std::ranges::count(ranks, MPI_UNDEFINED) > 0; }

}  // namespace

Communicators::Communicators(World& world, const Resources& resources, Policy policy)
    : world_{world}, resources_{resources}, policy_{std::move(policy)} {
  const auto on_delete = [](MPI_Comm comm, int /*key*/, void* /*state*/, void* self) {
    static_cast<Communicators*>(self)->forget(comm);
    return MPI_SUCCESS;
  };
  check_mpi(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key_, this));
  Communicator& everyone = find(MPI_COMM_WORLD);
  everyone.is_introduced = true;
  introduce(*everyone.group, MPI_COMM_WORLD);
}

Communicators::~Communicators() {
  std::vector<MPI_Comm> handles;
  handles.reserve(states_.size());
  for (const auto& [handle, state] : states_) handles.push_back(handle);
  for (MPI_Comm handle : handles) PMPI_Comm_delete_attr(handle, key_);
  PMPI_Comm_free_keyval(&key_);
}

Communicator& Communicators::find(MPI_Comm comm) {
  const std::uint64_t freed = communicators_freed.load(std::memory_order_relaxed);
  if (last_used.handle == comm && last_used.freed_before == freed) return *last_used.state;
  for (Dying* entry = dying; entry != nullptr; entry = entry->outer) {
    if (entry->handle != comm) continue;
    if (!entry->state) entry->state = describe(comm);
    entry->state->is_served = false;
    return *entry->state;
  }
  last_used = {comm, &look_up(comm), freed};
  return *last_used.state;
}

Communicator& Communicators::look_up(MPI_Comm comm) {
  Communicator* state = nullptr;
  const auto is_known = [&] {
    int found = 0;
    check_mpi(PMPI_Comm_get_attr(comm, key_, static_cast<void*>(&state), &found));
    return found != 0;
  };
  if (is_known()) return *state;
  // Two threads may send a communicator's first messages at once.
  const std::scoped_lock first_use{first_use_mutex_};
  if (is_known()) return *state;
  // Its state outlasts delete_attributes().
  if (!correspondents_of(comm)) {
    backstops_.give_to(comm);
    std::shared_ptr<Communicator> description = describe(comm);
    const std::scoped_lock lock{mutex_};
    states_[comm] = std::move(description);
  }
  {
    const std::scoped_lock lock{mutex_};
    state = states_.at(comm).get();
  }
  check_mpi(PMPI_Comm_set_attr(comm, key_, state));
  return *state;
}

std::shared_ptr<Peers> Communicators::correspondents_of(MPI_Comm comm) {
  const std::scoped_lock lock{mutex_};
  const auto state = states_.find(comm);
  return state == states_.end() ? nullptr : state->second->correspondents;
}

std::shared_ptr<Communicator> Communicators::describe(MPI_Comm comm) {
  int is_inter = 0;
  check_mpi(PMPI_Comm_test_inter(comm, &is_inter));
  std::vector<int> ranks = world_ranks(comm, PMPI_Comm_group);
  const auto close = [&world = world_](Communicator* last) {
    const std::unique_ptr<Communicator> owner{last};
    if (last->group) world.complete(last->group->close());
  };
  std::shared_ptr<Communicator> shared{new Communicator, close};
  Communicator& state = *shared;
  state.handle = comm;
  state.rank = rank_in(comm);
  state.peers = state.local_size = size_of(comm);
  state.is_inter = is_inter != 0;
  std::vector<int> peer_ranks;
  if (state.is_inter) {
    const std::vector<int> remote = world_ranks(comm, PMPI_Comm_remote_group);
    state.peers = static_cast<int>(remote.size());
    peer_ranks = remote;
    ranks.insert(ranks.end(), remote.begin(), remote.end());
  } else if (!std::ranges::equal(ranks, std::views::iota(0, state.peers))) {
    peer_ranks = ranks;
  }
  state.correspondents = std::make_shared<Peers>(std::move(peer_ranks));
  state.has_strangers = any_stranger(ranks);
  // A process of another job makes Open MPI's call whatever this one would choose.
  state.is_served = !state.is_inter && !state.has_strangers;
  state.group = std::make_unique<Group>(resources_, std::move(ranks), state.rank);
  const std::scoped_lock lock{mutex_};
  state.plan = plan_for(policy_, state.group->shape());
  if (const auto heir = heirs_.extract(comm)) adopt(state, *heir.mapped());
  return shared;
}

const Plan* Communicators::plan_for(const Policy& policy, const Shape& shape) {
  return &plans_.try_emplace({&policy, shape}, policy, shape).first->second;
}

// Messages select on the shape of MPI_COMM_WORLD.
void Communicators::adopt(Communicator& comm, const Directive& directive) {
  const Plan* const for_messages = plan_for(directive.policy, states_.at(MPI_COMM_WORLD)->group->shape());
  comm.plan = plan_for(directive.policy, comm.group->shape());
  comm.directive = &directive;
  comm.correspondents->steer(for_messages);
}

void Communicators::steer(Communicator& comm, const Directive& directive) {
  const std::scoped_lock lock{mutex_};
  adopt(comm, directive);
  if (directive.table_hash != 0) any_has_table_.store(true, std::memory_order_relaxed);
}

void Communicators::bequeath(MPI_Comm parent, MPI_Comm made, bool is_pending) {
  if (!any_has_table_.load(std::memory_order_relaxed)) return;
  const Directive* const directive = find(parent).directive;
  if (directive == nullptr || directive->table_hash == 0) return;
  if (is_pending) {
    const std::scoped_lock lock{mutex_};
    heirs_[made] = directive->unforced;
  } else if (Communicator& heir = find(made); heir.is_served) {
    steer(heir, *directive->unforced);
  }
}

void Communicators::disinherit(MPI_Comm comm) {
  if (!any_has_table_.load(std::memory_order_relaxed)) return;
  const std::scoped_lock lock{mutex_};
  heirs_.erase(comm);
}

void Communicators::assert_memory(Communicator& comm, std::string kinds, bool is_host_only) {
  comm.asserted_memory = std::move(kinds);
  comm.is_host_only.store(is_host_only, std::memory_order_relaxed);
  if (is_host_only) any_is_host_only_.store(true, std::memory_order_relaxed);
}

void Communicators::forget(MPI_Comm comm) {
  if (dying != nullptr && dying->handle == comm && dying->lingers) return;
  communicators_freed.fetch_add(1, std::memory_order_relaxed);
  std::unique_lock lock{mutex_};
  const auto state = states_.extract(comm);
  lock.unlock();
  if (state && state.mapped().use_count() > 1) state.mapped()->correspondents->outlive(comm);
}

int Communicators::free(MPI_Comm* comm, int (*free_function)(MPI_Comm*)) {
  return comm == nullptr ? free_function(comm) : while_dying(comm, false, free_function);
}

int Communicators::delete_attributes(MPI_Comm comm) {
  if (!backstops_.is_on(comm)) return MPI_SUCCESS;
  const int status = while_dying(&comm, true, Backstops::delete_newer_attributes);
  look_up(comm);  // which puts this class's attribute back
  return status;
}

}  // namespace trimtab
