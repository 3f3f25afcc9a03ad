#include "coll/policy.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "coll/entry.hpp"
#include "coll/registry.hpp"
#include "core/error.hpp"
#include "core/settings.hpp"
#include "core/text.hpp"

namespace trimtab {
namespace {

std::atomic<std::uint64_t> plans_made = 0;

// The collectives that a switch can compute.
std::vector<Rule> offloading_rules() {
  std::vector<Rule> rules;
  for (const Operation op : {Operation::barrier, Operation::bcast, Operation::reduce, Operation::allreduce}) {
    for (const std::string_view component : {"ucc", "hcoll"}) {
      rules.push_back({.op = op,
                       .memory = {MemoryKind::host, MemoryKind::pinned},
                       .nodes = {.min = 2},
                       .choice = parse_choice(catalogue(), op, component)});
    }
  }
  return rules;
}

void adapt_message_rule(Rule& rule, const Settings& settings) {
  const std::string_view protocol = catalogue()[rule.choice.algorithm].name;
  if (protocol.starts_with("ipc_")) rule.bytes.min = std::max(rule.bytes.min, settings.ipc_min_bytes);
  if (settings.pipeline_bytes != 0 && (protocol == "pipeline" || protocol == "compressed")) {
    rule.choice.parameters.chunk_bytes = settings.pipeline_bytes;
  }
}

}  // namespace

Policy::Policy(std::vector<Rule> table_rules) : first_built_in_{table_rules.size()} {
  std::vector<Rule> rules = std::move(table_rules);
  const Table built_in = built_in_table(catalogue());
  rules.insert(rules.end(), built_in.rules.begin(), built_in.rules.end());
  first_safe_default_ = rules.size();
  for (const bool last_resorts : {false, true}) {
    for (std::size_t algorithm = 0; algorithm < catalogue().size(); ++algorithm) {
      if (last_resorts ? !entry(algorithm).is_last_resort : !is_native(entry(algorithm).substrate)) continue;
      rules.push_back({.op = catalogue()[algorithm].op, .choice = standard_choice(catalogue(), algorithm)});
    }
  }
  for (const std::string_view protocol : {"eager", "native", "pipeline"}) {
    rules.push_back({.op = Operation::p2p, .choice = parse_choice(catalogue(), Operation::p2p, protocol)});
  }
  rules_ = std::make_shared<const std::vector<Rule>>(std::move(rules));
}

Policy::Policy(std::vector<Rule> table_rules, const Settings& settings) : Policy{std::move(table_rules)} {
  std::vector<Rule> rules = settings.offload ? offloading_rules() : std::vector<Rule>{};
  first_of_table_ = rules.size();
  first_built_in_ += first_of_table_;
  first_safe_default_ += first_of_table_;
  rules.insert(rules.end(), rules_->begin(), rules_->end());
  for (Rule& rule : rules) {
    if (rule.op == Operation::p2p) adapt_message_rule(rule, settings);
  }
  rules_ = std::make_shared<const std::vector<Rule>>(std::move(rules));
  force(settings.force);
}

void Policy::force(const Choice& choice) {
  forced_[static_cast<std::size_t>(catalogue()[choice.algorithm].op)] = choice;
}

void Policy::force(std::string_view list, std::string_view origin) {
  try {
    for (const std::string_view item : split(list, ',')) {
      const std::size_t equals = item.find('=');
      if (equals == std::string_view::npos) {
        throw Error{Fault::bad_input, R"("{}" has no "="; write OPERATION=ALGORITHM, as in allreduce=slices)", item};
      }
      force(parse_choice(catalogue(), parse_operation(item.substr(0, equals)), item.substr(equals + 1)));
    }
  } catch (const Error& error) {
    throw Error{Fault::bad_input, "{}: {}", origin, error.what()};
  }
}

Policy::Origin Policy::origin(std::size_t rule) const {
  if (rule < first_of_table_) return {Source::offload, rule};
  if (rule < first_built_in_) return {Source::table, rule - first_of_table_};
  if (rule < first_safe_default_) return {Source::built_in, rule - first_built_in_};
  return {Source::safe_default, rule - first_safe_default_};
}

Plan::Plan(std::shared_ptr<const std::vector<Rule>> rules, const Shape& shape)
    : rules_{std::move(rules)}, selector_{*rules_, shape}, preconditions_{all_preconditions()}, serial_{++plans_made} {}

Plan::Plan(const Policy& policy, const Shape& shape) : Plan{policy.rules_, shape} {
  table_rules_ = policy.first_built_in_;
  std::ranges::transform(all_operations, forced_.begin(), [&](Operation op) { return policy.forced(op); });
}

const Plan& Plan::for_phase(const Shape& shape) const {
  const std::scoped_lock lock{phases_->mutex};
  std::unique_ptr<Plan>& plan = phases_->plans[shape];
  if (!plan) plan = std::make_unique<Plan>(Plan{rules_, shape});
  return *plan;
}

// For each kind of memory, the first rule that might serve must be sure to. `facts` has the unknowns at their most
// favourable: no bytes, a GPU for each rank, and IPC.
const Selector::Entry* Plan::select_despite(Unknowns unknowns, Facts facts, const Selector::Entry* after) const {
  const Selector::Entry* common = nullptr;
  for (const MemoryKind memory : std::span{all_memory_kinds}.first(unknowns.memory ? all_memory_kinds.size() : 1)) {
    const bool has_gpu = memory != MemoryKind::host;
    facts.problem.memory = memory;
    facts.problem.ranks_per_gpu = has_gpu ? 1 : 0;
    const auto entries = selector_.entries(facts.problem.op, memory);
    const auto first = std::ranges::find_if(entries, [&](const Selector::Entry& candidate) {
      return (after == nullptr || candidate.rule > after->rule) &&
             (unknowns.bytes || candidate.bytes.contains(facts.problem.bytes)) &&
             (has_gpu || (candidate.ranks_per_gpu.contains(0) && !candidate.mps.value_or(false))) &&
             obstacle(candidate.choice, facts).empty();
    });
    if (first == entries.end() || (unknowns && needs_agreement(entry(first->choice.algorithm).substrate)))
      return nullptr;
    if (unknowns.bytes && first->bytes != Range{}) return nullptr;
    if (has_gpu && (first->mps || first->ranks_per_gpu != Range{})) return nullptr;
    if (common != nullptr && common->choice != first->choice) return nullptr;
    if (common == nullptr) common = &*first;
  }
  return common;
}

const Choice* Plan::carrier(const Facts& guess) const {
  if (guess.problem.bytes > std::max(guess.eager_limit_bytes, always_carried_bytes)) return nullptr;
  const auto carries = [](const Choice& choice) { return catalogue()[choice.algorithm].carries; };
  if (const std::optional<Choice>& choice = forced(Operation::p2p)) {
    if (carries(*choice) && obstacle(*choice, guess).empty()) return &*choice;
    if (guess.problem.bytes > always_carried_bytes) return nullptr;
  }
  const Choice& selected = select(guess).choice;
  return carries(selected) ? &selected : nullptr;
}

}  // namespace trimtab
