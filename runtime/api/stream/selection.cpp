#include "api/stream/selection.hpp"

#include <algorithm>
#include <array>

#include "coll/agreement.hpp"
#include "coll/registry.hpp"

namespace trimtab {
namespace {

Mechanism mechanism_of(const Choice& choice) {
  constexpr std::array<std::string_view, 4> names{"flags", "callback", "ipc", "nccl"};
  return static_cast<Mechanism>(std::ranges::find(names, catalogue()[choice.algorithm].name) - names.begin());
}

bool uses_window(const Choice& choice) { return mechanism_of(choice) >= Mechanism::ipc; }

[[noreturn]] void refuse_forced(const Choice& choice, std::string_view reason) {
  const AlgorithmInfo& algorithm = catalogue()[choice.algorithm];
  throw Error{Fault::cannot_run, "{}={} is forced, but cannot run: {}", name(algorithm.op), algorithm.name, reason};
}

// What the registry cannot see, as its facts do not say which collective it is.
std::string_view window_obstacle(const Choice& choice, const Facts& facts, const MpiCall& call) {
  if (call.op == Operation::barrier || varies(call.op) || call.to_neighbours) {
    return "it serves no barrier, no neighbourhood collective and none whose blocks may differ in size";
  }
  if (mechanism_of(choice) == Mechanism::nccl && scans(call.op)) return "NCCL has no scan";
  if (static_cast<std::size_t>(facts.problem.shape.ranks) * cache_line_bytes > StreamWindow::half_bytes) {
    return "there are too many ranks";
  }
  return obstacle(choice, facts);
}

}  // namespace

Outcome by_flags(Outcome outcome) {
  static const auto for_messages = find_algorithm(catalogue(), Operation::enqueue_p2p, "flags");
  static const auto for_collectives = find_algorithm(catalogue(), Operation::enqueue_coll, "flags");
  if (outcome.choice) {
    outcome.choice->algorithm = outcome.problem.op == Operation::enqueue_p2p ? for_messages : for_collectives;
  }
  return outcome;
}

bool MechanismSelector::may_choose(const Plan& plan, Mechanism mechanism) {
  if (const std::optional<Choice>& forced = plan.forced(Operation::enqueue_coll)) {
    return mechanism_of(*forced) == mechanism;
  }
  return std::ranges::any_of(plan.selector().entries(Operation::enqueue_coll, MemoryKind::device),
                             [&](const Selector::Entry& rule) { return mechanism_of(rule.choice) == mechanism; });
}

bool MechanismSelector::claim_callbacks(const std::shared_ptr<StreamQueue>& queue) {
  const std::scoped_lock lock{mutex_};
  if (callbacks_owner_.expired()) callbacks_owner_ = queue;
  return !callbacks_owner_.owner_before(queue) && !queue.owner_before(callbacks_owner_);
}

StreamSelection MechanismSelector::select_alone(const Plan& plan, const Facts& facts, const StreamChannel& channel) {
  const auto can_run = [&](const Choice& choice) {
    if (uses_window(choice)) return facts.problem.op == Operation::enqueue_p2p;
    return mechanism_of(choice) != Mechanism::callback || claim_callbacks(channel.queue);
  };
  if (const std::optional<Choice>& forced = plan.forced(facts.problem.op)) {
    if (!can_run(*forced)) {
      refuse_forced(*forced, "another stream of this process uses callbacks, and the two could block each other");
    }
    return {{facts.problem, forced}, mechanism_of(*forced)};
  }
  const Selector::Entry* rule = &plan.select(facts);
  while (!can_run(rule->choice)) rule = &plan.select(facts, rule);
  return {{facts.problem, rule->choice}, mechanism_of(rule->choice)};
}

StreamSelection MechanismSelector::for_message(const Plan& plan, const StreamChannel& channel, const Buffer& buffer,
                                               bool peer_is_near) {
  const Facts facts{.problem = senders_guess({.op = Operation::enqueue_p2p,
                                              .bytes = buffer.packed_bytes(),
                                              .memory = buffer.location.kind,
                                              .shape = channel.comm->group->shape(),
                                              .mps = channel.queue->memory().device().identity().mps,
                                              .peer = peer_is_near ? Locality::node : Locality::remote,
                                              .gaps = !buffer.is_dense()}),
                    .ipc = channel.depot != nullptr && channel.depot->suits(buffer.packed_bytes())};
  const StreamSelection selection = select_alone(plan, facts, channel);
  const Choice choice = selection.outcome.choice.value_or(Choice{});
  if (selection.mechanism != Mechanism::ipc || obstacle(choice, facts).empty()) return selection;
  // The two ends must refuse together, so what only one of them knows of is no reason.
  if (channel.depot != nullptr) return {by_flags(selection.outcome)};
  refuse_forced(choice, channel.has_dockets() ? "the ranks cannot map each other's GPU memory"
                                              : "every rank's stream needs the hint trimtab_assert_enqueued_pairs");
}

StreamSelection MechanismSelector::for_collective(const Plan& plan, const StreamChannel& channel,
                                                  const ReadCollective& read) {
  const Request& request = read.arguments.request();
  Facts facts{.problem = {Operation::enqueue_coll, request.bytes, MemoryKind::device, channel.group->shape()}};
  if (read.arguments.reading() == Arguments::Reading::empty) return {{facts.problem}};
  channel.window->add_facts(facts);
  if (const Reduction* const reduction = request.reduction) {
    facts.reduces_on_device = reduction->arithmetic.has_value();
    facts.nccl_reduces = reduction->arithmetic && nccl_computes(*reduction->arithmetic);
  }

  const std::optional<Choice>& forced = plan.forced(Operation::enqueue_coll);
  // The windows' meetings hold the stream until all ranks have come, which only a blocking call may.
  const bool blocks = read.call.form == Form::blocking;
  if (forced && uses_window(*forced)) {
    if (!blocks) return {by_flags({facts.problem, forced})};
    if (const auto reason = window_obstacle(*forced, facts, read.call); !reason.empty()) refuse_forced(*forced, reason);
    return {{facts.problem, forced}, mechanism_of(*forced)};
  }
  for (const Selector::Entry* rule = forced || !blocks ? nullptr : &plan.select(facts);
       rule != nullptr && uses_window(rule->choice); rule = &plan.select(facts, rule)) {
    if (window_obstacle(rule->choice, facts, read.call).empty()) {
      return {{facts.problem, rule->choice}, mechanism_of(rule->choice)};
    }
  }

  facts.problem.memory = own_memory_kind(request);
  if (facts.problem.memory == MemoryKind::host) {
    facts.problem.ranks_per_gpu = 0;
    facts.problem.mps = false;
  }
  return select_alone(plan, facts, channel);
}

}  // namespace trimtab
