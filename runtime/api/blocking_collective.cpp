#include "api/collectives.hpp"
#include "api/introduction.hpp"
#include "api/native_call.hpp"
#include "api/witnessed.hpp"
#include "coll/execution.hpp"
#include "coll/registry.hpp"

namespace trimtab {
namespace {

// Ranks that compare their calls may be making them in different forms.
void open_now(CollectiveServices& services, Communicator& comm) {
  comm.is_introduced = true;
  if (!services.resources.checks) {
    introduce(*comm.group, comm.handle);
    return;
  }
  Introduction introduction{*comm.group, comm.handle};
  services.engine.advance_until([&] { return introduction.is_over(); });
}

Group& group_when_idle(CollectiveServices& services, Communicator& comm) {
  Group& group = *comm.group;
  if (!comm.is_introduced) open_now(services, comm);
  if (!group.is_idle()) services.engine.advance_until([&] { return group.is_idle(); });
  return group;
}

void abandon_now(CollectiveServices& services, const MpiCall& call, Communicator& comm) {
  if (comm.is_served && !call.to_neighbours)
    services.world.complete(abandon_call(group_when_idle(services, comm), call.op, true, comm.plan));
}

Arguments read_or_abandon(CollectiveServices& services, const MpiCall& call, Communicator& comm) {
  try {
    return {call, comm, services.handles, services.resources};
  } catch (...) {
    abandon_now(services, call, comm);
    throw;
  }
}

bool is_pageable(const Operand& operand) { return operand.location.kind == MemoryKind::host; }

// Null if a call like this one may need more than its buffers and its root changed.
std::unique_ptr<Routine> routine_of(const CollectiveServices& services, const MpiCall& call, const Arguments& arguments,
                                    const NativeCall& native, const Execution& execution) {
  const Request& request = arguments.request();
  const Outcome outcome = execution.outcome();
  if (!outcome.choice || !execution.went_straight() || services.resources.checks || arguments.holds_handles() ||
      !is_pageable(request.input) || !is_pageable(request.output)) {
    return nullptr;
  }
  const Entry& how = entry(outcome.choice->algorithm);
  const MpiCall* const as_passed = how.substrate == Substrate::native ? native.as_passed() : nullptr;
  Operands operands{services.resources, request, how, outcome.choice->parameters};
  if ((how.substrate != Substrate::host && as_passed == nullptr) || !operands.ready()) return nullptr;
  Call made = operands.call();
  made.bytes = request.bytes;
  auto routine = std::make_unique<Routine>(call, request, made, as_passed);
  routine->facts = execution.facts();
  routine->outcome = outcome;
  routine->algorithm = how.run;
  return routine;
}

[[gnu::noinline]] Outcome go_on_after(const Withdrawal& withdrawal, CollectiveServices& services, const MpiCall& call,
                                      Communicator& comm, const Plan& plan, Team& team, Group::Turn turn) {
  Arguments arguments{call, comm, services.handles, services.resources};
  NativeCall native{call, arguments, comm, *services.resources.pool};
  arguments.request().native = &native;
  Execution execution{*comm.group, plan, arguments.request(), std::move(turn)};
  execution.take_over(team, withdrawal);
  execution.show_to(present_witness);
  services.world.complete(execution.run());
  return execution.outcome();
}

[[gnu::noinline]] void await_admission(const World& world, Team& team) {
  const auto waiting = [&]() -> Task { co_await Until{[&] { return team.admitted(); }}; };
  world.complete(waiting());
}

// Does what the Execution did.
Outcome repeat(Routine& routine, CollectiveServices& services, const MpiCall& call, Communicator& comm,
               const Plan& plan) {
  Group& group = *comm.group;
  Group::Turn turn{group};
  const MpiCall* const as_passed = routine.pass(call);
  const auto pass_on = [&] {
    check_mpi(call_open_mpi(*as_passed));
    services.engine.advance();
  };
  if (present_witness != nullptr) [[unlikely]] {
    present_witness->starts(plan, routine.facts, routine.outcome, MemoryKind::host);
  }
  if (group.channel() == nullptr) {
    pass_on();
    return routine.outcome;
  }
  Team team{*services.resources.node, *group.channel(), signature_of(routine.call())};
  if (!team.admitted()) await_admission(services.world, team);
  if (services.resources.gpu_job && call.op != Operation::barrier) team.announce({.bytes = routine.call().bytes});
  try {
    if (as_passed != nullptr) {
      pass_on();
    } else {
      services.world.complete(routine.algorithm(team, routine.call()));
    }
  } catch (const Withdrawal& withdrawal) {
    return go_on_after(withdrawal, services, call, comm, plan, team, std::move(turn));
  } catch (...) {
    team.fail();
    throw;
  }
  return routine.outcome;
}

// Leaves a routine in `place`, if that is given and the call allows.
[[gnu::noinline]] Outcome serve_anew(CollectiveServices& services, const MpiCall& call, Communicator& comm,
                                     const Plan& plan, Routines::Place* place) {
  using enum Arguments::Reading;
  Arguments arguments = read_or_abandon(services, call, comm);
  Request& request = arguments.request();
  NativeCall native{call, arguments, comm, *services.resources.pool};
  request.native = &native;

  if (arguments.reading() == regular || (arguments.reading() == empty && services.resources.checks)) [[likely]] {
    Execution execution{group_when_idle(services, comm), plan, request};
    execution.show_to(present_witness);
    services.world.complete(execution.run());
    if (place != nullptr && !place->routine) place->routine = routine_of(services, call, arguments, native, execution);
    return execution.outcome();
  }

  Outcome outcome = outcome_of(request, comm.group->shape(), {});
  try {
    if (arguments.reading() == as_is) check_mpi(call_open_mpi(call));
    if (arguments.reading() != irregular) return outcome;
    outcome.choice = only_choice(request);
    services.world.complete(native.run(entry(outcome.choice->algorithm).substrate == Substrate::native_exact));
  } catch (const MpiFailure&) {
    abandon_now(services, call, comm);
    throw;
  }
  return outcome;
}

}  // namespace

Choice only_choice(const Request& request) {
  const bool with_own_loop = request.reduction != nullptr && !request.reduction->native_is_exact;
  return {find_algorithm(catalogue(), request.op, with_own_loop ? "native_exact" : "native")};
}

Outcome run_blocking(CollectiveServices& services, const MpiCall& call, Communicator& comm, const Plan* plan) {
  const Plan& chosen = plan != nullptr ? *plan : *comm.plan;
  const Group& group = *comm.group;
  if (!Routines::may_cover(call)) return serve_anew(services, call, comm, chosen, nullptr);
  Routines::Place* const place = comm.routines.find(call.op, Routines::key_of(call, chosen, group));
  if (place != nullptr && place->routine && group.is_idle() && !group.failures.has_seen_failure()) {
    Routine& routine = *place->routine;
    routine.aim_at(call);
    Driver* const driver = comm.locator(services.resources.driver);
    if (driver == nullptr || routine.is_on_host(*driver)) return repeat(routine, services, call, comm, chosen);
  }
  return serve_anew(services, call, comm, chosen, place);
}

}  // namespace trimtab
