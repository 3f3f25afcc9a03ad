// Non-blocking and persistent collectives: read within the application's call, and run by the engine.
#include <optional>
#include <utility>

#include "api/collectives.hpp"
#include "api/counters.hpp"
#include "api/native_call.hpp"
#include "api/venue.hpp"
#include "api/witnessed.hpp"
#include "coll/execution.hpp"

namespace trimtab {
namespace {

class Deferred {
 public:
  Deferred(CollectiveServices& services, const MpiCall& call, Communicator& comm, const Plan* plan)
      : services_{services},
        call_{call},
        comm_{comm},
        plan_{plan != nullptr ? *plan : *comm.plan},
        keeps_outcome_{plan != nullptr},
        venue_{services, comm},
        arguments_{call_, comm, services.handles, services.resources},
        native_{call_, arguments_, comm, *services.resources.pool} {
    using enum Arguments::Reading;
    Request& request = arguments_.request();
    request.native = &native_;
    const Arguments::Reading reading = arguments_.reading();
    if (reading == irregular) native_choice_ = only_choice(request);
    if (reading == regular && (!comm.has_been_duplicated_later || plan_.forced(call.op))) {
      native_choice_ = Execution::native_from_the_start(*comm.group, plan_, request);
    }
    const bool is_checked = services.resources.checks && (reading == regular || reading == empty);
    needs_group_ = is_checked || (reading == regular && !native_choice_);
  }

  // Whether Open MPI can be given the call and the application its request. It crashes if a handle that the call
  // uses is freed meanwhile.
  [[nodiscard]] bool goes_straight() const {
    const bool is_safe = call_.comm == MPI_COMM_WORLD && !arguments_.holds_handles();
    return arguments_.reading() == Arguments::Reading::as_is ||
           (native_choice_ && is_safe && !needs_group_ && !native_.needs_adapting(with_own_loop()));
  }

  // Once, within the application's call.
  void prepare() {
    if (needs_group_) opens_venue_ = venue_.enter(call_.form) && call_.form == Form::nonblocking;
    if (!native_choice_) return;
    hold_.emplace(services_.handles.comm_holds, call_.comm);
    native_.prepare(with_own_loop());
  }

  // For each run, within the application's call.
  Task launch() {
    if (call_.form == Form::persistent) meter_ = {};
    if (native_choice_) native_.start(services_.world);
    if (needs_group_) {
      Execution& execution = execution_.emplace(venue_.group(), plan_, arguments_.request());
      if (native_choice_) execution.follow(*native_choice_);
      execution.show_to(witness_.get());
    }
    return run();
  }

  void record() const {
    const Outcome outcome =
        execution_ ? execution_->outcome() : outcome_of(arguments_.request(), comm_.group->shape(), native_choice_);
    if (witness_) witness_->ends(outcome);
    meter_.count(outcome, &plan_);
    services_.record(call_, comm_, outcome);
    if (keeps_outcome_) services_.last_outcome = outcome;
  }

  [[nodiscard]] bool needs_group() const { return needs_group_; }
  Venue& venue() { return venue_; }
  // The line for a job of a call of this form, if that takes a turn on the communicator's group.
  [[nodiscard]] JobLine* line_if(Form form) const {
    return needs_group_ && call_.form == form ? &venue_.line() : nullptr;
  }

 private:
  [[nodiscard]] bool with_own_loop() const {
    return native_choice_ && entry(native_choice_->algorithm).substrate == Substrate::native_exact;
  }

  Task run() {
    if (execution_) {
      if (opens_venue_) co_await venue_.open();
      if (!venue_.is_open()) co_await Until{[this] { return venue_.is_open(); }};
      co_await execution_->run();
    } else if (native_choice_) {
      co_await native_.run(with_own_loop());
    }
    record();
  }

  CollectiveServices& services_;
  MpiCall call_;
  Communicator& comm_;
  const Plan& plan_;
  bool keeps_outcome_;
  CallMeter meter_;
  std::optional<Holds<MPI_Comm>::Hold> hold_;  // for Open MPI's collective
  Venue venue_;
  Arguments arguments_;
  NativeCall native_;
  std::optional<Choice> native_choice_;
  bool needs_group_ = false;
  bool opens_venue_ = false;
  std::shared_ptr<Witness> witness_ = share_present_witness();
  std::optional<Execution> execution_;
};

// The venue keeps the whole call alive.
std::shared_ptr<Venue> venue_of(const std::shared_ptr<Deferred>& deferred) { return {deferred, &deferred->venue()}; }

int hand_out_run(CollectiveServices& services, const std::shared_ptr<Deferred>& deferred, MPI_Request* request) {
  return services.requests.hand_out(
      std::make_unique<CollectiveWork>(services.engine, venue_of(deferred), deferred->launch(),
                                       deferred->line_if(Form::nonblocking)),
      request);
}

class PersistentCollective final : public Persistent {
 public:
  PersistentCollective(CollectiveServices& services, std::shared_ptr<Deferred> deferred)
      : services_{services}, deferred_{std::move(deferred)} {}

  int start(MPI_Request* run) noexcept override {
    try {
      if (services_.resources.ipc != nullptr) services_.resources.ipc->tidy();
      return hand_out_run(services_, deferred_, run);
    } catch (...) {
      return raise(failure_of(std::current_exception()));
    }
  }
  [[nodiscard]] int raise(const Failure& failure) const override { return deferred_->venue().raise(failure); }

 private:
  CollectiveServices& services_;
  std::shared_ptr<Deferred> deferred_;
};

void make_persistent(CollectiveServices& services, const std::shared_ptr<Deferred>& deferred, MPI_Request* request) {
  check_mpi(open_mpi().recv_init(nullptr, 0, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_SELF, request));
  services.requests.add_persistent(*request, std::make_unique<PersistentCollective>(services, deferred));
  // The request may never be started, or be freed before the others have made theirs.
  const std::shared_ptr<Venue> venue = venue_of(deferred);
  open_in_background(services, venue, venue->mark_opening(), deferred->line_if(Form::persistent));
}

void abandon_later(CollectiveServices& services, const MpiCall& call, Communicator& comm) {
  if (!comm.is_served || call.to_neighbours) return;
  const auto venue = std::make_shared<Venue>(services, comm);
  venue->enter(call.form);
  open_in_background(services, venue, abandon_call(venue->group(), call.op, false, comm.plan));
}

}  // namespace

void hand_out_collective(CollectiveServices& services, const MpiCall& call, Communicator& comm, const Plan* plan) {
  bool has_its_place = false;
  try {
    auto deferred = std::make_shared<Deferred>(services, call, comm, plan);
    if (deferred->goes_straight()) {
      check_mpi(call_open_mpi(call));
      deferred->record();
      return;
    }
    has_its_place = deferred->needs_group();
    deferred->prepare();
    if (call.form == Form::persistent) {
      make_persistent(services, deferred, call.request);
    } else {
      hand_out_run(services, deferred, call.request);
    }
  } catch (...) {
    if (!has_its_place) abandon_later(services, call, comm);
    throw;
  }
}

}  // namespace trimtab
