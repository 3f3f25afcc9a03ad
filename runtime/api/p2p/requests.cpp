#include "api/p2p/requests.hpp"

#include <algorithm>
#include <utility>

#include "api/open_mpi.hpp"

namespace trimtab {
namespace {

void write_error(const Tally& tally, std::size_t index, int error) {
  if (tally.statuses == MPI_STATUSES_IGNORE) return;
  if (tally.indices == nullptr) {
    tally.statuses[index].MPI_ERROR = error;
    return;
  }
  const int* const place = std::find(tally.indices, tally.indices + *tally.count, static_cast<int>(index));
  if (place != tally.indices + *tally.count) tally.statuses[place - tally.indices].MPI_ERROR = error;
}

}  // namespace

// Deleting an exchange may free a datatype, and so run the application's callbacks. That waits for one of its calls.
void Requested::end(std::exception_ptr unexpected) noexcept {
  Exchange::end(std::move(unexpected));
  PMPI_Grequest_complete(handle_);
  if (!self_) return;
  requests_.orphans_.push_back(std::move(self_));
  requests_.any_orphans_.store(true, std::memory_order_relaxed);
}

// The exchanges that the program never completed must not go before their tasks.
Requests::~Requests() { office_.engine.drop_jobs(); }

int Requests::hand_out(std::unique_ptr<Requested> exchange, MPI_Request* request) {
  // Open MPI would raise an error returned from here on MPI_COMM_WORLD.
  const auto on_query = [](void* self, MPI_Status* status) {
    static_cast<Requested*>(self)->delivery.write(status);
    return MPI_SUCCESS;
  };
  // Open MPI calls this on whichever thread comes last, and some versions on both.
  const auto on_free = [](void* /*self*/) { return MPI_SUCCESS; };
  const auto on_cancel = [](void* self, int /*complete*/) {
    static_cast<Requested*>(self)->cancel();
    return MPI_SUCCESS;
  };
  sweep();
  check_mpi(PMPI_Grequest_start(on_query, on_free, on_cancel, exchange.get(), &exchange->handle_));
  *request = exchange->handle_;
  const Engine::Lock lock{office_.engine};
  (running_[*request] = std::move(exchange))->start();
  return MPI_SUCCESS;
}

void Requests::sweep() {
  if (!any_orphans_.load(std::memory_order_relaxed)) return;
  std::vector<std::unique_ptr<Requested>> orphans;
  {
    const Engine::Lock lock{office_.engine};
    orphans.swap(orphans_);
    any_orphans_.store(false, std::memory_order_relaxed);
  }
  for (const auto& orphan : orphans) {
    const Failure& failure = orphan->failure;
    if (!failure || failure.reported) continue;
    notify(fmt::format("a freed request failed with MPI error {}. {}", failure.error_class, failure.message));
  }
}

void Requests::add_persistent(MPI_Request handle, Persistent persistent) {
  const Engine::Lock lock{office_.engine};
  persistent_.emplace(handle, std::move(persistent));
}

Persistent* Requests::persistent(MPI_Request handle) {
  const Engine::Lock lock{office_.engine};
  const auto found = persistent_.find(handle);
  return found == persistent_.end() ? nullptr : &found->second;
}

void Requests::activate(Persistent& persistent, MPI_Request run) {
  const Engine::Lock lock{office_.engine};
  const auto found = running_.find(run);
  persistent.active = run;
  persistent.exchange = found != running_.end() ? found->second.get() : nullptr;
}

// Another thread may be waiting for the request, and Open MPI may have freed the handle of a persistent one's run.
int Requests::cancel(MPI_Request* request) {
  if (request == nullptr || *request == MPI_REQUEST_NULL) return open_mpi().cancel(request);
  const Engine::Lock lock{office_.engine};
  const Persistent* const own = persistent(*request);
  if (own == nullptr) return open_mpi().cancel(request);
  if (own->exchange != nullptr) own->exchange->cancel();
  return MPI_SUCCESS;
}

int Requests::free(MPI_Request* request) {
  if (request == nullptr) return open_mpi().request_free(request);
  decltype(persistent_)::node_type own;
  {
    const Engine::Lock lock{office_.engine};
    own = persistent_.extract(*request);
    if (Running::node_type entry = running_.extract(*request)) {
      Requested& exchange = *entry.mapped();
      if (exchange.is_done()) {
        orphans_.push_back(std::move(entry.mapped()));
        any_orphans_.store(true, std::memory_order_relaxed);
      } else {
        exchange.self_ = std::move(entry.mapped());
      }
    }
  }
  if (own && own.mapped().active != MPI_REQUEST_NULL) free(&own.mapped().active);
  if (own) post_sends(office_);  // while the communicator is still held
  const int outcome = open_mpi().request_free(request);
  sweep();
  return outcome;
}

std::vector<Requests::Claim> Requests::claim(std::span<MPI_Request> requests) {
  std::vector<Claim> claims;
  const Engine::Lock lock{office_.engine};
  if (running_.empty() && persistent_.empty()) return claims;
  for (std::size_t index = 0; index < requests.size(); ++index) {
    MPI_Request handle = requests[index];
    if (handle == MPI_REQUEST_NULL) continue;
    Persistent* const own = persistent_.empty() ? nullptr : persistent(handle);
    if (own != nullptr) {
      if (own->active == MPI_REQUEST_NULL) continue;
      requests[index] = own->active;
    }
    Running::node_type entry = running_.extract(requests[index]);
    if (entry) office_.engine.watch(*entry.mapped(), true);
    if (entry || own != nullptr) claims.push_back({index, handle, own, std::move(entry)});
  }
  return claims;
}

int Requests::settle(std::span<Claim> claims, std::span<MPI_Request> requests, int outcome, const Tally* tally) {
  {
    const Engine::Lock lock{office_.engine};
    for (auto& [index, handle, own, entry] : claims) {
      const bool is_complete = requests[index] == MPI_REQUEST_NULL;
      if (own != nullptr) requests[index] = handle;
      if (own != nullptr && is_complete) activate(*own, MPI_REQUEST_NULL);
      if (is_complete || !entry) continue;
      office_.engine.watch(*entry.mapped(), false);
      running_.insert(std::exchange(entry, {}));
    }
  }
  for (const Claim& completed : claims) {
    if (!completed.entry || !completed.entry.mapped()->failure) continue;
    const Requested& exchange = *completed.entry.mapped();
    if (outcome == MPI_SUCCESS) {  // a call tells one handler, as Open MPI's do
      for (std::size_t index = 0; tally != nullptr && index < requests.size(); ++index) {
        write_error(*tally, index, MPI_SUCCESS);
      }
      outcome = exchange.raise();
    }
    if (tally == nullptr) continue;
    write_error(*tally, completed.index, exchange.failure.error_class);
    outcome = MPI_ERR_IN_STATUS;
  }
  sweep();
  return outcome;
}

}  // namespace trimtab
