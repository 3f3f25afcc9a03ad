#include "api/rma/host_window.hpp"

#include <climits>
#include <optional>
#include <utility>
#include <vector>

#include "api/open_mpi.hpp"
#include "api/rma/failures.hpp"
#include "api/rma/window_work.hpp"
#include "datatype/staged.hpp"
#include "rma/selection.hpp"

namespace trimtab {
namespace {

// An epoch may hold any number of copies, and pinning each would take longer than it saves.
constexpr std::size_t most_pinned_loans = 256;

bool completes_accesses(Sync what) {
  return what == Sync::fence || what == Sync::complete || what == Sync::unlock || what == Sync::unlock_all ||
         (what >= Sync::flush && what <= Sync::flush_local_all);
}

}  // namespace

// The host copies that Open MPI works on in place of one call's GPU buffers.
class HostWindow::Loan {
 public:
  // `element` is the type of which packed copies consist. If it is null they keep their buffers' layouts.
  Loan(rma::Access access, const Datatype* element, Pool& pool, bool pins)
      : access_{std::move(access)}, element_{element}, pool_{pool}, pins_{pins} {}

  [[nodiscard]] int rank() const { return access_.rank; }

  // Makes `call` name the copies.
  Task take_out(AccessCall& call) {
    if (stand_in(origin_, access_.origin, call.origin)) co_await origin_->load();
    if (stand_in(compare_, access_.compare, call.compare)) co_await compare_->load();
    if (stand_in(result_, access_.result, call.result) && access_.bytes < access_.result.packed_bytes()) {
      co_await result_->load();
    }
  }

  // Once Open MPI is done with them. A request and any number of threads may all ask, and the first does it.
  Task give_back() {
    if (is_claimed_.exchange(true, std::memory_order_relaxed)) {
      co_await Until{[this] { return is_returned_.load(std::memory_order_acquire); }};
    } else {
      try {
        if (result_) co_await result_->store();
      } catch (...) {
        failure_ = std::current_exception();
      }
      is_returned_.store(true, std::memory_order_release);
    }
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  bool stand_in(std::optional<Staged>& copy, const Buffer& buffer, TypedBuffer& argument) {
    if (!buffer.is_on_gpu()) return false;
    if (element_ != nullptr) {
      copy.emplace(buffer, pool_.on_host(buffer.packed_bytes(), pins_ ? buffer.location.device : nullptr));
      argument = {copy->data(), static_cast<int>(access_.bytes / element_->layout->bytes()), element_->handle};
    } else {
      argument.base = copy.emplace(Staged::on_host(buffer, Arrangement::mirrored, pool_)).data();
    }
    return true;
  }

  rma::Access access_;
  const Datatype* element_;
  Pool& pool_;
  bool pins_;
  std::optional<Staged> origin_;
  std::optional<Staged> compare_;
  std::optional<Staged> result_;
  std::exception_ptr failure_;
  std::atomic<bool> is_claimed_ = false;   // it orders nothing
  std::atomic<bool> is_returned_ = false;  // its release store follows the result and the failure
};

HostWindow::HostWindow(WindowServices& services, WindowGroup group, Driver* driver)
    : services_{services}, group_{std::move(group)}, reader_{services.datatypes, *services.resources.pool, driver} {}

int HostWindow::access(const AccessCall& call, MPI_Request* request, Audience& audience) {
  const Plan& plan = audience.plan != nullptr ? *audience.plan : *group_.plan;
  const bool is_on_gpu = reader_.touches_gpu(call);
  const bool needs_choice = is_on_gpu || audience.wants_outcome || plan.forced(call.operation());
  if (!needs_choice || call.rank < 0 || call.rank >= group_.ranks) return call_open_mpi(call, request);

  rma::Access access;
  try {
    access = reader_.read(call);
  } catch (const BadArgument&) {
    if (is_on_gpu) throw;
    return call_open_mpi(call, request);
  }
  const Facts facts = rma::facts_of(access, {}, group_.is_near(call.rank, services_.world), group_.shape);
  audience.outcome = {facts.problem};
  if (access.bytes > 0) audience.outcome->choice = rma::choose(plan, facts);
  return is_on_gpu ? lend(call, std::move(access), request) : call_open_mpi(call, request);
}

int HostWindow::lend(const AccessCall& call, rma::Access access, MPI_Request* request) {
  // Open MPI would read past the end of the origin's copy.
  if (access.effect.has_operand() && access.operand_bytes() < access.bytes) {
    throw BadArgument{MPI_ERR_COUNT,
                      "the target has {} bytes, and a window of Open MPI's needs as many at the origin, not {}",
                      access.bytes, access.operand_bytes()};
  }
  const Datatype* element = reader_.element_of(access.effect.is_atomic() ? call.target_type : MPI_BYTE);
  if (element != nullptr && (!element->layout->is_dense(2) || access.bytes / element->layout->bytes() > INT_MAX)) {
    element = nullptr;
  }
  const bool pins = loan_count_.load(std::memory_order_relaxed) < most_pinned_loans;
  const auto loan = std::make_shared<Loan>(std::move(access), element, *services_.resources.pool, pins);
  AccessCall staged = call;
  services_.world.complete(loan->take_out(staged));
  MPI_Request inner = MPI_REQUEST_NULL;
  if (const int status = call_open_mpi(staged, request != nullptr ? &inner : nullptr); status != MPI_SUCCESS) {
    return status;
  }
  {
    const std::scoped_lock lock{mutex_};
    loans_.insert(loan);
    loan_count_.store(loans_.size(), std::memory_order_relaxed);
  }
  if (request == nullptr) return MPI_SUCCESS;
  Task task = await_request(weak_from_this(), loan, inner);
  return services_.requests.hand_out(std::make_unique<WindowWork>(services_.engine, weak_from_this(), std::move(task)),
                                     request);
}

void HostWindow::forget(const std::shared_ptr<Loan>& loan) {
  const std::scoped_lock lock{mutex_};
  loans_.erase(loan);
  loan_count_.store(loans_.size(), std::memory_order_relaxed);
}

Task HostWindow::await_request(std::weak_ptr<AnyWindow> window, std::shared_ptr<Loan> loan, MPI_Request request) {
  co_await Until{[&] { return has_completed(request); }};
  co_await loan->give_back();
  if (const std::shared_ptr<AnyWindow> alive = window.lock()) static_cast<HostWindow&>(*alive).forget(loan);
}

// Only the loans that were made before the call, as other threads may keep making more.
int HostWindow::synchronise(const SyncCall& call) {
  if (loan_count_.load(std::memory_order_relaxed) == 0 || !completes_accesses(call.what)) return call_open_mpi(call);
  std::vector<std::shared_ptr<Loan>> due;
  {
    const std::scoped_lock lock{mutex_};
    for (const std::shared_ptr<Loan>& loan : loans_) {
      if (!call.names_rank() || loan->rank() == call.rank) due.push_back(loan);
    }
  }
  if (const int status = call_open_mpi(call); status != MPI_SUCCESS) return status;
  std::exception_ptr failure;
  for (const std::shared_ptr<Loan>& loan : due) {
    try {
      services_.world.complete(loan->give_back());
    } catch (...) {
      failure = std::current_exception();
    }
    forget(loan);
  }
  if (failure) std::rethrow_exception(failure);
  return MPI_SUCCESS;
}

}  // namespace trimtab
