#include "coll/policy.hpp"

#include <algorithm>
#include <utility>

#include "coll/registry.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace trimtab {

Policy::Policy(std::vector<Rule> table_rules) : rules_{std::move(table_rules)}, first_built_in_{rules_.size()} {
  const Table built_in = built_in_table(catalogue());
  rules_.insert(rules_.end(), built_in.rules.begin(), built_in.rules.end());
  first_safe_default_ = rules_.size();
  for (const Operation op : collectives) {
    rules_.push_back({.op = op, .choice = parse_choice(catalogue(), op, "native")});
    if (reduces(op)) rules_.push_back({.op = op, .choice = parse_choice(catalogue(), op, "native_exact")});
  }
  for (const std::string_view protocol : {"eager", "native", "pipeline"}) {
    rules_.push_back({.op = Operation::p2p, .choice = parse_choice(catalogue(), Operation::p2p, protocol)});
  }
}

void Policy::force(const Choice& choice) {
  forced_[static_cast<std::size_t>(catalogue()[choice.algorithm].op)] = choice;
}

void Policy::force(std::string_view list) {
  try {
    for (const std::string_view item : split(list, ',')) {
      const std::size_t equals = item.find('=');
      if (equals == std::string_view::npos) {
        throw Error{Fault::bad_input, R"("{}" has no "="; write OPERATION=ALGORITHM, as in allreduce=slices)", item};
      }
      force(parse_choice(catalogue(), parse_operation(item.substr(0, equals)), item.substr(equals + 1)));
    }
  } catch (const Error& error) {
    throw Error{Fault::bad_input, "TRIMTAB_FORCE: {}", error.what()};
  }
}

Policy::Origin Policy::origin(std::size_t rule) const {
  if (rule < first_built_in_) return {Source::table, rule};
  if (rule < first_safe_default_) return {Source::built_in, rule - first_built_in_};
  return {Source::safe_default, rule - first_safe_default_};
}

Plan::Plan(const Policy& policy, const Shape& shape) : selector_{policy.rules(), shape} {
  std::ranges::transform(all_operations, forced_.begin(), [&](Operation op) { return policy.forced(op); });
}

const Selector::Entry& Plan::select(const Facts& facts, const Selector::Entry* after) const {
  const auto entries = selector_.entries(facts.problem.op, facts.problem.memory);
  const auto rest = after == nullptr ? entries : entries.subspan(static_cast<std::size_t>(after - entries.data()) + 1);
  const auto found = std::ranges::find_if(rest, [&](const Selector::Entry& candidate) {
    return candidate.matches(facts.problem) && obstacle(candidate.choice, facts).empty();
  });
  ensure(found != rest.end(), "a safe default serves every call");
  return *found;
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
