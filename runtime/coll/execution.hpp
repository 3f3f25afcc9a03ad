#pragma once

#include <memory>
#include <optional>

#include "coll/group.hpp"
#include "coll/operands.hpp"
#include "coll/policy.hpp"
#include "coll/request.hpp"
#include "core/task.hpp"
#include "transport/team.hpp"

namespace trimtab {

class Witness;

// A digest of what all ranks must pass alike, from a Request or a Call.
constexpr std::uint16_t signature_of(const auto& call) {
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  const std::uint64_t arguments = static_cast<std::uint64_t>(call.op) << 56 ^
                                  static_cast<std::uint64_t>(call.root) << 40 ^
                                  (has_private_counts(call.op) ? 0 : call.bytes);
  return static_cast<std::uint16_t>(arguments * golden_ratio >> 48);
}

// Open MPI's collective can only be started within the application's call, before ranks could tell each other
// anything. So a call that does not block gets it only if this says so, on all ranks alike. What `facts` has of the
// unknowns is ignored, and `checks` is TRIMTAB_CHECK.
std::optional<Choice> native_from_the_start(const Plan& plan, Facts facts, Unknowns unknowns, bool checks);

// One collective on one rank: awaits its turn, agrees on the facts, selects, stages, runs, and falls back together with
// the other ranks.
//
// Constructing it takes the call's place in the group's order and never waits. It must then be run, once. All that it
// is given must outlive it.
class Execution {
 public:
  Execution(Group& group, const Plan& plan, const Request& request)
      : Execution{group, plan, request, Group::Turn{group}} {}
  Execution(Group& group, const Plan& plan, const Request& request, Group::Turn turn)
      : group_{group}, plan_{plan}, request_{request}, turn_{std::move(turn)}, call_number_{turn_.number()} {}

  // The function of that name, on the facts of this call.
  static std::optional<Choice> native_from_the_start(const Group& group, const Plan& plan, const Request& request);
  // Before run(): the caller has started what native_from_the_start gave.
  void follow(const Choice& native) { choice_ = native; }
  // Before run(): a phase tries this ahead of the table's rules.
  void prefer(const Choice& choice) { preferred_ = choice; }
  // Before run(): this barrier is the host's part of that call, whose arguments the ranks compare in its place.
  void stand_for(const Request& call) { compared_ = &call; }
  // Before run(): the caller has run the first choice on host memory that needed no copies, and that has withdrawn.
  void take_over(Team& team, const Withdrawal& withdrawal) {
    inherited_team_ = &team;
    inherited_withdrawal_ = &withdrawal;
  }
  // Before run(). It may be null.
  void show_to(Witness* witness) { witness_ = witness; }

  Task run();

  // Where the ranks did not have to agree, its memory kind and size are this rank's own.
  [[nodiscard]] Outcome outcome() const;
  [[nodiscard]] const Facts& facts() const { return facts_; }
  // Whether the first choice served, with no messages to agree on it.
  [[nodiscard]] bool went_straight() const { return went_straight_; }

 private:
  bool choose();
  [[nodiscard]] bool moves_nothing() const;
  [[nodiscard]] std::optional<Choice> expected_choice() const;
  Task agree_on_node(Team& team, std::unique_ptr<HeadStart>& head_start);
  Task serve(Team* team);
  [[nodiscard]] bool is_watched() const { return facts_.messages && !request_.is_phase; }
  Task watched(Task part);
  Task start_on_group(const Entry& how, const Team* team, const Call& call);
  void tell_of_failure(Team* team);
  Task agree_by_messages_and_serve(Team* team);
  bool keep_same_bits(const Choice& withdrawn);
  Task recover(Team* team, Operands& operands, const Withdrawal& withdrawal);
  Task recover_inherited_call();
  [[noreturn]] void refuse(std::string_view reason) const;

  Group& group_;
  const Plan& plan_;
  const Request& request_;
  const Request* compared_ = &request_;
  Group::Turn turn_;
  std::uint64_t call_number_;
  Facts facts_;
  Unknowns unknowns_;
  std::optional<Choice> preferred_;
  const Selector::Entry* rule_ = nullptr;
  std::optional<Choice> choice_;
  const HeadStart* head_start_ = nullptr;  // for the first algorithm that is tried
  Witness* witness_ = nullptr;
  Team* inherited_team_ = nullptr;
  const Withdrawal* inherited_withdrawal_ = nullptr;
  bool went_straight_ = true;
};

// That of a call which had no Execution.
Outcome outcome_of(const Request& request, const Shape& shape, const std::optional<Choice>& choice);

// For a rank that cannot make a call that the others may be making: takes the call's place, and fails the ranks that
// wait for it there. `plan` is what they go by, if not the built-in table.
Task abandon_call(Group& group, Operation op, bool blocking = true, const Plan* plan = nullptr);

}  // namespace trimtab
