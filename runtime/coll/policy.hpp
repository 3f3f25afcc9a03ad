// What decides a call's algorithm: a forced choice, else a table, else the built-in table, else a safe default.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "coll/facts.hpp"
#include "coll/precondition.hpp"
#include "core/error.hpp"
#include "table/selector.hpp"
#include "table/table.hpp"

namespace trimtab {

struct Settings;

class Policy {
 public:
  enum class Source : std::uint8_t { offload, table, built_in, safe_default };
  struct Origin {
    Source source;
    std::size_t rule;  // the index within its source
  };

  explicit Policy(std::vector<Rule> table_rules = {});
  // With all that the settings force or change in the rules. Throws Fault::bad_input.
  Policy(std::vector<Rule> table_rules, const Settings& settings);

  void force(const Choice& choice);
  // Reads TRIMTAB_FORCE's "allreduce=slices:chunk_bytes=64K,bcast=native". Throws Fault::bad_input, naming `origin`.
  void force(std::string_view list, std::string_view origin = "TRIMTAB_FORCE");

  [[nodiscard]] const std::optional<Choice>& forced(Operation op) const {
    return forced_[static_cast<std::size_t>(op)];
  }
  // TRIMTAB_OFFLOAD's rules, then the table's, then the built-in ones, then the safe defaults.
  [[nodiscard]] const std::vector<Rule>& rules() const { return *rules_; }
  [[nodiscard]] Origin origin(std::size_t rule) const;

 private:
  friend class Plan;

  std::shared_ptr<const std::vector<Rule>> rules_;
  std::size_t first_of_table_ = 0;
  std::size_t first_built_in_;
  std::size_t first_safe_default_ = 0;
  std::array<std::optional<Choice>, all_operations.size()> forced_;
};

// A policy compiled for one shape of communicator. Looking up neither allocates nor locks.
class Plan {
 public:
  Plan(const Policy& policy, const Shape& shape);

  [[nodiscard]] const std::optional<Choice>& forced(Operation op) const {
    return forced_[static_cast<std::size_t>(op)];
  }

  // The first rule that matches and whose algorithm can run, past `after` if that is given. Forced choices play
  // no part. There is one unless `after` is a safe default, or neither messages nor Open MPI's collective can serve.
  [[nodiscard]] const Selector::Entry* first_that_runs(const Facts& facts, const Selector::Entry* after) const {
    for (const Selector::Entry& candidate : selector_.entries(facts.problem.op, facts.problem.memory)) {
      if (!candidate.matches(facts.problem) || (after != nullptr && candidate.rule <= after->rule)) continue;
      if (preconditions_[candidate.choice.algorithm].obstacle(candidate.choice.parameters, facts).empty()) [[likely]] {
        return &candidate;
      }
    }
    return nullptr;
  }
  [[nodiscard]] const Selector::Entry& select(const Facts& facts, const Selector::Entry* after = nullptr) const {
    const Selector::Entry* const found = first_that_runs(facts, after);
    ensure(found != nullptr, "a safe default serves every call");
    return *found;
  }

  // The same, if it is that algorithm whatever the unknowns turn out to be, and it can run without knowing them.
  // Otherwise null.
  [[nodiscard]] const Selector::Entry* select_despite(Unknowns unknowns, Facts facts,
                                                      const Selector::Entry* after = nullptr) const;

  [[nodiscard]] bool is_from_table(const Selector::Entry& entry) const { return entry.rule < table_rules_; }

  // The same rules, with nothing forced, for a phase on ranks of that shape. This does lock.
  [[nodiscard]] const Plan& for_phase(const Shape& shape) const;

  // The protocol, forced or selected, by which a sender carries its data; null if it must announce the message.
  // `guess` holds senders_guess() of the message.
  [[nodiscard]] const Choice* carrier(const Facts& guess) const;

  [[nodiscard]] const Selector& selector() const { return selector_; }
  // Above 0, and shared only with its copies.
  [[nodiscard]] std::uint64_t serial() const { return serial_; }

 private:
  struct Phases {
    std::mutex mutex;
    std::map<Shape, std::unique_ptr<Plan>> plans;
  };

  Plan(std::shared_ptr<const std::vector<Rule>> rules, const Shape& shape);

  std::shared_ptr<const std::vector<Rule>> rules_;
  std::shared_ptr<Phases> phases_ = std::make_shared<Phases>();
  Selector selector_;
  std::span<const Precondition> preconditions_;  // by algorithm
  std::uint64_t serial_;
  std::size_t table_rules_ = 0;
  std::array<std::optional<Choice>, all_operations.size()> forced_;
};

// What served a call.
struct Outcome {
  Problem problem;
  std::optional<Choice> choice;  // none if the call moved no data or was left to Open MPI to refuse
};

}  // namespace trimtab
