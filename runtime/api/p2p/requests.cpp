#include "api/p2p/requests.hpp"

#include <algorithm>
#include <utility>

#include "api/open_mpi.hpp"

namespace trimtab {
namespace {

// The exchanges whose requests this thread's present call has freed.
[[gnu::tls_model("initial-exec")]] thread_local constinit Requested* freed_here = nullptr;
// Set while this thread tells Open MPI that an exchange has ended.
[[gnu::tls_model("initial-exec")]] thread_local constinit bool is_ending = false;

}  // namespace

int Requested::hand_out(std::unique_ptr<Requested> exchange, MPI_Request* request) {
  // Open MPI would raise an error returned from here on MPI_COMM_WORLD.
  const auto on_query = [](void* self, MPI_Status* status) {
    static_cast<Requested*>(self)->delivery.write(status);
    return MPI_SUCCESS;
  };
  const auto on_cancel = [](void* self, int /*complete*/) {
    auto& cancelled = *static_cast<Requested*>(self);
    const Progress::Lock lock{cancelled.office_.progress};
    cancelled.cancel();
    return MPI_SUCCESS;
  };
  exchange->requests_.sweep();
  check_mpi(PMPI_Grequest_start(on_query, on_free, on_cancel, exchange.get(), &exchange->handle_));
  *request = exchange->handle_;
  exchange.release()->start();
  return MPI_SUCCESS;
}

void Requested::end(std::exception_ptr unexpected) noexcept {
  Exchange::end(std::move(unexpected));
  is_ending = true;
  PMPI_Grequest_complete(handle_);
  is_ending = false;
}

// Deleting an exchange may free a datatype or a communicator, and so run the application's callbacks. That waits until
// Open MPI has returned.
int Requested::on_free(void* self) {
  auto* const exchange = static_cast<Requested*>(self);
  if (is_ending) {
    exchange->requests_.orphans_.emplace_back(exchange);
    exchange->requests_.any_orphans_.store(true, std::memory_order_relaxed);
  } else {
    exchange->next_freed_ = std::exchange(freed_here, exchange);
  }
  return MPI_SUCCESS;
}

void Requests::sweep() {
  if (!any_orphans_.load(std::memory_order_relaxed)) return;
  std::vector<std::unique_ptr<Requested>> orphans;
  {
    const Progress::Lock lock{office_.progress};
    orphans.swap(orphans_);
    any_orphans_.store(false, std::memory_order_relaxed);
  }
  for (const auto& orphan : orphans) {
    if (!orphan->failure.message.empty()) notify("a freed request failed: " + orphan->failure.message);
  }
}

void Requests::add_persistent(MPI_Request handle, Persistent persistent) {
  const Progress::Lock lock{office_.progress};
  persistent_.emplace(handle, std::move(persistent));
  any_persistent_.store(true, std::memory_order_relaxed);
}

Persistent* Requests::persistent(MPI_Request handle) {
  if (!any_persistent_.load(std::memory_order_relaxed)) return nullptr;
  const Progress::Lock lock{office_.progress};
  const auto found = persistent_.find(handle);
  return found == persistent_.end() ? nullptr : &found->second;
}

int Requests::free(MPI_Request* request) {
  const auto free_quietly = [this](MPI_Request* handle) {
    return complete(nullptr, 0, nullptr, [&] { return open_mpi().request_free(handle); });
  };
  if (request == nullptr || persistent(*request) == nullptr) return free_quietly(request);
  const auto entry = [&] {
    const Progress::Lock lock{office_.progress};
    any_persistent_.store(persistent_.size() > 1, std::memory_order_relaxed);
    return persistent_.extract(*request);
  }();
  if (entry.mapped().active != MPI_REQUEST_NULL) free_quietly(&entry.mapped().active);
  return free_quietly(request);
}

Requests::Completion::Completion(Requests& owner, std::span<MPI_Request> requests)
    : owner_{owner}, requests_{requests}, outer_freed_{std::exchange(freed_here, nullptr)} {
  if (owner.any_persistent_.load(std::memory_order_relaxed)) {
    for (std::size_t index = 0; index < requests.size(); ++index) {
      Persistent* const persistent = owner.persistent(requests[index]);
      if (persistent == nullptr || persistent->active == MPI_REQUEST_NULL) continue;
      stand_ins_.push_back({index, std::exchange(requests[index], persistent->active), persistent});
    }
  }
  if (requests.size() == 1) {
    only_ = requests.front();
  } else {
    several_.assign(requests.begin(), requests.end());
  }
  owner.office_.progress.advance();
}

void Requests::Completion::write_error(const Tally& tally, std::size_t index, int error) const {
  if (tally.statuses == MPI_STATUSES_IGNORE) return;
  if (tally.indices == nullptr) {
    tally.statuses[index].MPI_ERROR = error;
    return;
  }
  const int* const place = std::find(tally.indices, tally.indices + *tally.count, static_cast<int>(index));
  if (place != tally.indices + *tally.count) tally.statuses[place - tally.indices].MPI_ERROR = error;
}

int Requests::Completion::finish(int outcome, const Tally* tally) {
  for (const auto& [index, handle, persistent] : stand_ins_) {
    persistent->active = std::exchange(requests_[index], handle);
  }
  const std::span<const MPI_Request> given = requests_.size() == 1 ? std::span{&only_, 1} : std::span{several_};

  for (Requested* next = std::exchange(freed_here, outer_freed_); next != nullptr;) {
    const std::unique_ptr<Requested> exchange{std::exchange(next, next->next_freed_)};
    if (!exchange->failure) continue;
    const auto index = static_cast<std::size_t>(std::ranges::find(given, exchange->handle_) - given.begin());
    if (index == given.size()) continue;
    if (outcome == MPI_SUCCESS) {  // a call tells one handler, as Open MPI's do
      for (std::size_t other = 0; tally != nullptr && other < given.size(); ++other) {
        write_error(*tally, other, MPI_SUCCESS);
      }
      outcome = raise_failure(exchange->comm(), exchange->failure);
    }
    if (tally == nullptr) continue;
    write_error(*tally, index, exchange->failure.error_class);
    outcome = MPI_ERR_IN_STATUS;
  }
  owner_.sweep();
  return outcome;
}

}  // namespace trimtab
