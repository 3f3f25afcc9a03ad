#include "coll/execution.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include "coll/agreement.hpp"
#include "coll/check.hpp"
#include "coll/entry.hpp"
#include "coll/head_start.hpp"
#include "coll/registry.hpp"
#include "coll/witness.hpp"
#include "core/error.hpp"
#include "core/tallies.hpp"
#include "transport/nccl.hpp"

namespace trimtab {
namespace {

void add_facts_of(const Request& request, Facts& facts) {
  facts.problem.op = request.op;
  facts.problem.bytes = has_private_counts(request.op) ? 0 : request.bytes;
  facts.blocking = request.blocking;
  facts.is_phase = request.is_phase;
  if (const Reduction* const reduction = request.reduction) {
    facts.element_bytes = reduction->element_bytes;
    facts.reduces_on_device = reduction->arithmetic.has_value();
    facts.nccl_reduces = reduction->arithmetic && nccl_computes(*reduction->arithmetic);
    facts.native_is_exact = reduction->native_is_exact;
    facts.commutes = reduction->commutes;
  }
}

Unknowns unknowns_of(const Group& group, const Request& request) {
  return {group.resources().gpu_job && request.op != Operation::barrier, has_private_counts(request.op)};
}

// Whether ranks that share memory may yet exchange messages for this operation, and so not be looking at each other's
// flags. The built-in table never has them do so.
bool may_go_by_messages(const Plan& plan, Operation op) {
  const auto does = [](const Choice& choice) { return entry(choice.algorithm).run_on_group != nullptr; };
  if (const std::optional<Choice>& forced = plan.forced(op)) return does(*forced);
  return std::ranges::any_of(all_memory_kinds, [&](MemoryKind memory) {
    return std::ranges::any_of(plan.selector().entries(op, memory), [&](const Selector::Entry& rule) {
      return plan.is_from_table(rule) && does(rule.choice);
    });
  });
}

// All ranks throw this one together, and the group goes on. For use within a handler.
bool is_handling_refusal() {
  try {
    throw;
  } catch (const Error& error) {
    return error.fault() == Fault::cannot_run;
  } catch (...) {
    return false;
  }
}

// The turn ends with the task, not with whatever holds it.
Task abandon_in_turn(Group& group, Request request, Group::Turn place, bool by_messages) {
  const Group::Turn turn = std::move(place);
  co_await Until{[&] { return turn.has_come(); }};
  if (group.resources().checks && group.facts().messages) {
    try {
      co_await compare_calls(group, request, false);
    } catch (const Disagreement&) {  // NOLINT(bugprone-empty-catch): this rank has an error of its own
    }
  } else if (group.channel() != nullptr) {
    Team team{*group.resources().node, *group.channel(), 0};
    co_await Until{[&] { return team.admitted(); }};
    team.announce({.is_leaving = true, .bytes = 1});  // with nothing to move, the others would not look at the flag
    team.fail();
    if (by_messages && group.facts().messages) group.failures.refuse(group, turn.number());
  } else if (group.facts().messages) {
    group.failures.refuse(group, turn.number());
  }
}

}  // namespace

std::optional<Choice> native_from_the_start(const Plan& plan, Facts facts, Unknowns unknowns, bool checks) {
  const Problem given = facts.problem;
  facts.problem = {.op = given.op, .bytes = unknowns.bytes ? 0 : given.bytes, .shape = given.shape};
  facts.blocking = facts.ipc = true;
  facts.libraries.ucc = facts.libraries.hcoll = false;
  std::optional<Choice> choice = plan.forced(given.op);
  if (!choice) {
    // Ranks whose arguments differ would start different collectives before they could compare them.
    if (checks) return {};
    const Selector::Entry* const rule = plan.select_despite(unknowns, facts);
    if (rule == nullptr || !plan.is_from_table(*rule)) return {};
    choice = rule->choice;
  }
  return is_native(entry(choice->algorithm).substrate) && obstacle(*choice, facts).empty() ? choice : std::nullopt;
}

Outcome outcome_of(const Request& request, const Shape& shape, const std::optional<Choice>& choice) {
  return {{request.op, request.bytes, own_memory_kind(request), shape}, choice};
}

Task abandon_call(Group& group, Operation op, bool blocking, const Plan* plan) {
  return abandon_in_turn(group, {.op = op, .blocking = blocking}, Group::Turn{group},
                         plan != nullptr && may_go_by_messages(*plan, op));
}

std::optional<Choice> Execution::native_from_the_start(const Group& group, const Plan& plan, const Request& request) {
  Facts facts = group.expected_facts();
  add_facts_of(request, facts);
  return trimtab::native_from_the_start(plan, facts, unknowns_of(group, request), group.resources().checks);
}

Outcome Execution::outcome() const {
  Outcome outcome{facts_.problem, choice_};
  if (unknowns_.memory) outcome.problem.memory = own_memory_kind(request_);
  if (unknowns_.bytes) outcome.problem.bytes = request_.bytes;
  return outcome;
}

void Execution::refuse(std::string_view reason) const {
  const Problem problem = outcome().problem;
  throw Error{Fault::cannot_run,   "{}={} is forced, but cannot run on {} bytes of {} memory and {} ranks: {}",
              name(problem.op),    choice_ ? catalogue()[choice_->algorithm].name : "",
              problem.bytes,       name(problem.memory),
              problem.shape.ranks, reason};
}

// False if the ranks have to agree first.
bool Execution::choose() {
  const auto can_be_judged = [&](const Choice& choice) {
    return !unknowns_ || !needs_agreement(entry(choice.algorithm).substrate) || !facts_.messages;
  };
  if (const std::optional<Choice>& forced = plan_.forced(request_.op)) {
    if (!can_be_judged(*forced)) return false;
    choice_ = forced;
    if (const std::string_view reason = obstacle(*forced, facts_); !reason.empty()) refuse(reason);
    return true;
  }
  if (preferred_) {
    if (!can_be_judged(*preferred_)) return false;
    choice_ = std::exchange(preferred_, {});
    if (obstacle(*choice_, facts_).empty()) return true;
  }
  const bool is_blind = unknowns_ && facts_.messages;
  const Selector::Entry* const rule =
      is_blind ? plan_.select_despite(unknowns_, facts_, rule_) : plan_.first_that_runs(facts_, rule_);
  if (rule == nullptr && is_blind) return false;
  if (rule == nullptr) {
    throw Error{Fault::environment, "there are more communicators and persistent requests than MPI has tags for"};
  }
  rule_ = rule;
  choice_ = rule->choice;
  return true;
}

bool Execution::keep_same_bits(const Choice& withdrawn) {
  const std::string_view algorithm = entry(withdrawn.algorithm).same_bits;
  if (algorithm.empty()) return false;
  const std::optional<Arithmetic>& arithmetic = request_.reduction->arithmetic;
  if (arithmetic && !depends_on_order(*arithmetic)) return false;
  const Choice slow{find_algorithm(catalogue(), request_.op, algorithm),
                    {.chunk_bytes = inline_bytes, .radix = withdrawn.parameters.radix}};
  if (!obstacle(slow, facts_).empty()) return false;
  choice_ = slow;
  return true;
}

// Leaves the next choice in `choice_`, or none if the table has to be asked.
Task Execution::recover(Team* team, Operands& operands, const Withdrawal& withdrawal) {
  went_straight_ = false;
  const Choice withdrawn = choice_.value_or(Choice{});
  const Entry& how = entry(withdrawn.algorithm);
  // Room in shared memory may come free soon, and once all ranks have met it is worth waiting for.
  if (how.substrate == Substrate::host && team->is_first_attempt()) {
    co_await team->regroup();
    co_await operands.restore();
    co_return;
  }
  tally(Tallied::fallbacks);
  if (witness_ != nullptr) witness_->withdraws(withdrawn, withdrawal);
  const bool forced = plan_.forced(request_.op).has_value();
  if (const auto shortage = withdrawal.shortage(); shortage && !forced) {
    const std::string notice = fmt::format("{} {} gives way to another algorithm: {}", name(request_.op),
                                           catalogue()[withdrawn.algorithm].name, withdrawal.what());
    if (const Node* const node = group_.resources().node) {
      node->notify_once(*shortage, notice);
    } else if (group_.rank() == 0) {
      notify(notice);
    }
  }
  if (how.run != nullptr) co_await team->regroup();
  co_await operands.restore();
  if (forced) refuse(withdrawal.what());
  if (how.substrate == Substrate::gpu) facts_.ipc = false;
  if (how.run != nullptr && team->out_of_attempts()) facts_.shared_memory = false;
  facts_.libraries = group_.facts().libraries;
  if (!keep_same_bits(withdrawn)) choice_.reset();
}

// What this call gets if the ranks use their GPUs as they did last time, and none has a larger block than is known.
std::optional<Choice> Execution::expected_choice() const {
  if (!group_.last_on_device || preferred_) return {};
  if (const std::optional<Choice>& forced = plan_.forced(request_.op)) return forced;
  Facts facts = facts_;
  facts.problem = *group_.last_on_device;
  facts.problem.op = request_.op;
  facts.problem.bytes = std::max(request_.bytes, facts_.problem.bytes);
  facts.ipc = true;
  const Selector::Entry* const rule = plan_.first_that_runs(facts, nullptr);
  return rule != nullptr ? std::optional{rule->choice} : std::nullopt;
}

Task Execution::agree_on_node(Team& team, std::unique_ptr<HeadStart>& head_start) {
  const Flow flow{request_.op, request_.root, team.size()};
  const auto is_agreed = [&] { return agreed_on_node(team, flow, unknowns_, facts_); };
  if (group_.last_on_device && has_root(flow.op)) {
    co_await Until{[&] { return team.intent(flow.root) != nullptr || is_agreed(); }};
  }
  if (!is_agreed()) {
    if (const auto expected = expected_choice()) head_start = HeadStart::take(team, group_, request_, *expected);
    head_start_ = head_start.get();
    co_await Until{[&] {
      if (head_start) head_start->advance();
      return is_agreed();
    }};
  }
  if (own_memory_kind(request_) == MemoryKind::device) {
    const bool is_on_device = facts_.problem.memory == MemoryKind::device && facts_.ipc;
    group_.last_on_device = is_on_device ? std::optional{facts_.problem} : std::nullopt;
  }
  unknowns_ = {};
  if (request_.bytes > facts_.problem.bytes) {
    if (team.intent(request_.root)->is_leaving) co_await team.wait(request_.root, 1);  // which throws
    throw Error{Fault::mismatch, "rank {} has a block of {} bytes, and rank {} expects none above {}",
                team.rank(),     request_.bytes,
                request_.root,   facts_.problem.bytes};
  }
}

bool Execution::moves_nothing() const {
  return facts_.problem.bytes == 0 && !unknowns_.bytes && request_.op != Operation::barrier;
}

Task Execution::serve(Team* team) {  // NOLINT(misc-no-recursion): ranks agree only once
  while (!moves_nothing()) {
    if (!choice_ && !choose()) {
      co_await agree_by_messages_and_serve(team);
      break;
    }
    const Choice choice = choice_.value_or(Choice{});
    const Entry& how = entry(choice.algorithm);
    if (witness_ != nullptr) [[unlikely]] {
      witness_->starts(plan_, facts_, outcome(), own_memory_kind(request_));
    }
    const HeadStart* const head_start = std::exchange(head_start_, nullptr);
    if (head_start != nullptr && !HeadStart::suits(choice, request_.op)) co_await head_start->finished();
    if (is_native(how.substrate)) {
      co_await request_.native->run(how.substrate == Substrate::native_exact);
      break;
    }

    // A rank that leaves the call does not expect the last resort, and so says it only by its flag.
    const bool is_last_resort = how.run_on_group != nullptr && rule_ != nullptr && !plan_.is_from_table(*rule_);
    if (is_last_resort && team != nullptr && team->is_first_attempt()) {
      choice_.reset();  // a failure here leaves no message under way
      co_await team->regroup();
      choice_ = choice;
    }

    Operands operands{group_.resources(), request_, how, choice.parameters};
    operands.complete_call(unknowns_.bytes ? request_.bytes : facts_.problem.bytes, plan_, head_start);
    std::optional<Withdrawal> withdrawal;
    try {
      if (!operands.ready()) co_await operands.prepare();
      Task algorithm =
          how.run != nullptr ? how.run(*team, operands.call()) : start_on_group(how, team, operands.call());
      co_await algorithm;
    } catch (const Withdrawal& caught) {
      withdrawal = caught;
    }
    if (!withdrawal) {
      if (!operands.ready()) co_await operands.deliver();
      break;
    }
    if (head_start != nullptr) co_await head_start->finished();
    co_await recover(team, operands, *withdrawal);
  }
}

Task Execution::recover_inherited_call() {
  choose();
  const Choice withdrawn = choice_.value_or(Choice{});
  Operands operands{group_.resources(), request_, entry(withdrawn.algorithm), withdrawn.parameters};
  co_await recover(inherited_team_, operands, *inherited_withdrawal_);
}

// The group goes on after a refusal, so that too must leave no message under way.
Task Execution::agree_by_messages_and_serve(Team* team) {  // NOLINT(misc-no-recursion): ranks agree only once
  went_straight_ = false;
  AgreementByMessages agreement{group_};
  co_await agreement.reach(intent_of(group_.resources(), request_), std::exchange(unknowns_, {}), facts_);
  std::exception_ptr refusal;
  try {
    co_await serve(team);
  } catch (...) {
    if (!is_handling_refusal()) throw;
    refusal = std::current_exception();
  }
  co_await agreement.finish();
  if (refusal) std::rethrow_exception(refusal);
}

Task Execution::watched(Task part) {
  return is_watched() ? group_.failures.watch(group_, call_number_, std::move(part)) : std::move(part);
}

// Without a team, the whole call is being watched already.
Task Execution::start_on_group(const Entry& how, const Team* team, const Call& call) {
  Task algorithm = how.run_on_group(group_, call);
  return team != nullptr ? watched(std::move(algorithm)) : std::move(algorithm);
}

// Peers look at this rank's flag, or for a notice if they are exchanging messages.
void Execution::tell_of_failure(Team* team) {
  if (team != nullptr) team->fail();
  bool by_messages = team == nullptr || may_go_by_messages(plan_, request_.op);
  if (choice_) {
    const Entry& how = entry(choice_->algorithm);
    by_messages = team == nullptr ? !is_native(how.substrate) : how.run_on_group != nullptr;
  }
  if (by_messages && is_watched()) group_.failures.break_off(group_);
}

Task Execution::run() {
  const Group::Turn turn = std::move(turn_);
  if (!turn.has_come()) co_await Until{[&] { return turn.has_come(); }};
  const Resources& resources = group_.resources();
  facts_ = group_.facts();
  add_facts_of(request_, facts_);
  if (inherited_team_ == nullptr) unknowns_ = unknowns_of(group_, request_);
  if (resources.checks && facts_.messages && !request_.is_phase) co_await compare_calls(group_, *compared_, true);

  std::optional<Team> on_node;
  // A barrier that stands for a call must not be taken for the call itself.
  const auto signature = static_cast<std::uint16_t>(signature_of(*compared_) + (compared_ != &request_ ? 1 : 0));
  Team* const team = inherited_team_ != nullptr || choice_ || group_.channel() == nullptr
                         ? inherited_team_
                         : &on_node.emplace(*resources.node, *group_.channel(), signature);
  if (team != nullptr && !team->admitted()) co_await Until{[&] { return team->admitted(); }};
  try {
    std::unique_ptr<HeadStart> head_start;
    if (team != nullptr && unknowns_) {
      const Intent intent = intent_of(resources, request_);
      team->announce(intent);
      if (intent.memory != MemoryKind::host || unknowns_.bytes) co_await agree_on_node(*team, head_start);
      unknowns_ = {};
    }
    if (inherited_team_ != nullptr) co_await recover_inherited_call();
    Task served = team != nullptr || choice_ ? serve(team) : watched(serve(nullptr));
    co_await served;
    if (head_start) head_start->settle();
  } catch (...) {
    if (!is_handling_refusal()) tell_of_failure(team);
    throw;
  }
}

}  // namespace trimtab
