#pragma once

#include <optional>

#include "coll/operands.hpp"
#include "coll/policy.hpp"
#include "coll/request.hpp"
#include "core/task.hpp"
#include "transport/team.hpp"

namespace trimtab {

// A communicator, as far as its collectives are concerned.
struct Group {
  Shape shape;
  Channel* channel = nullptr;  // null unless all ranks share this node's segment
};

// One collective on one rank: agrees on the facts, selects, stages, runs, and falls back together with the other ranks.
//
// Constructing it takes the call's place in the communicator's order and never waits. Several may then be run at once,
// in any interleaving. All that it is given must outlive it.
class Execution {
 public:
  Execution(const Resources& resources, const Group& group, const Plan& plan, const Request& request);

  Task run();

  [[nodiscard]] Outcome outcome() const { return {facts_.problem, choice_}; }

 private:
  [[nodiscard]] Intent own_intent() const;
  bool agreed();
  void choose();
  bool keep_same_bits();
  Task recover(Operands& operands, const Withdrawal& withdrawal);
  [[noreturn]] void refuse(std::string_view reason) const;

  const Resources& resources_;
  const Plan& plan_;
  const Request& request_;
  std::optional<Team> team_;
  Facts facts_;
  const Selector::Entry* rule_ = nullptr;
  Choice choice_;
};

// For a rank that fails before it has an Execution: takes the call's place, and fails the ranks that wait for it there.
Task abandon_call(Node& node, Channel& channel);

}  // namespace trimtab
