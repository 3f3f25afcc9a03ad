#include <gtest/gtest.h>

#include <algorithm>

#include "core/text.hpp"
#include "tests/support/bad_input.hpp"
#include "tests/tuner/synthetic_machine.hpp"

namespace trimtab {
namespace {

TEST(TunerBudget, HoldsHoweverShortItIs) {
  for (const double budget_seconds : {3.0, 6.0, 12.0, 25.0}) {
    SyntheticMachine machine;
    const Scope scope = common_scope({4, 16}, {MemoryKind::host}, budget_seconds);
    const Tuning tuning = machine.tune(scope);
    EXPECT_LE(machine.seconds, budget_seconds);
    for (const Operation op : scope.ops)
      EXPECT_GT(std::ranges::count(tuning.table.rules, op, &Rule::op), 0) << name(op);
    EXPECT_LT(mean_regret(machine, tuning, scope, MemoryKind::host, {1, 16}), budget_seconds > 20 ? 1.03 : 1.5);
  }
}

TEST(TunerBudget, HoldsForEveryMemoryKindAtOnce) {
  SyntheticMachine machine;
  machine.built_in = {"ipc", "native"};
  const Scope scope = common_scope({4, 16}, {all_memory_kinds.begin(), all_memory_kinds.end()}, 60);
  const Tuning tuning = machine.tune(scope);
  EXPECT_LE(machine.seconds, 60);
  EXPECT_LT(mean_regret(machine, tuning, scope, MemoryKind::host, {1, 16}), 1.05);
  EXPECT_LT(mean_regret(machine, tuning, scope, MemoryKind::device, {1, 4}), 1.1);
}

TEST(TunerBudget, ReachesTheLargestLayoutInEveryLaunch) {
  SyntheticMachine machine;
  Scope scope = common_scope({2, 16}, {MemoryKind::host}, 30);
  scope.ops = {collectives.begin(), collectives.end()};
  machine.tune(scope);
  std::map<std::size_t, int> races;  // at 16 ranks, by launch
  for (const Measurement& measurement : machine.journal->journal().measurements) {
    if (measurement.phase == sweep_phase) races[measurement.launch] += measurement.query.seating.ranks() == 16 ? 1 : 0;
  }
  EXPECT_GT(races.size(), 1U);
  for (const auto& [launch, count] : races) EXPECT_GT(count, 5) << "launch " << launch;
}

TEST(TunerBudget, HoldsWhenLaunchesProveSlow) {
  SyntheticMachine machine;
  machine.host_launch_seconds = 20;
  EXPECT_FALSE(machine.tune(common_scope({2, 16}, {MemoryKind::host}, 60)).table.rules.empty());
  EXPECT_LE(machine.seconds, 60);
  EXPECT_EQ(machine.launches.size(), 1U);
}

TEST(TunerBudget, HoldsWhenTheSizesJumpToAHugeOneAndSaysWhatIsLeftOut) {
  Scope scope = one_series();
  scope.budget_seconds = 5;
  scope.sizes = {8, gibibyte};
  SyntheticMachine machine;
  const Tuning tuning = machine.tune(scope);
  EXPECT_LE(machine.seconds, 5);
  EXPECT_TRUE(mentions(findings_of(tuning), "left out for lack of time: the largest sizes of allreduce"));
  EXPECT_EQ(machine.selected(tuning.table.rules, one_series_call(gibibyte)), "native");
}

TEST(TunerBudget, IsRefusedIfItCannotHoldTheLaunches) {
  const std::vector<JobGroup> groups = job_groups(common_scope({4}, {MemoryKind::device}, 5));
  EXPECT_TRUE(mentions(refusal([&] { check_budget(groups, 5); }), "at least 12s"));
}

TEST(TunerBudget, GoesToHostMemoryIfThereIsNoGpuAndNoneWasAskedFor) {
  Scope scope = common_scope({4}, {MemoryKind::host, MemoryKind::device}, 20);
  SyntheticMachine machine;
  machine.gpus = 0;
  EXPECT_THROW(machine.tune(scope), Error);
  EXPECT_EQ(machine.launches.size(), 1U);

  scope.gpu_is_optional = true;
  const Tuning tuning = machine.tune(scope);
  EXPECT_TRUE(mentions(findings_of(tuning), "GPU memory was not tuned: there is no GPU"));
  EXPECT_LT(mean_regret(machine, tuning, scope, MemoryKind::host, {1, 4}), 1.03);
}

TEST(TunerBudget, IsNotBlamedForAJobThatWouldHaveHadNoGpu) {
  Scope scope = common_scope({2}, {MemoryKind::host, MemoryKind::device}, 14);
  scope.ops = {Operation::allreduce, Operation::enqueue_coll};
  scope.gpu_is_optional = true;
  SyntheticMachine machine;
  machine.gpus = 0;
  const Tuning tuning = machine.tune(scope);
  EXPECT_TRUE(mentions(findings_of(tuning), "not tuned: there is no GPU"));
  EXPECT_FALSE(mentions(findings_of(tuning), "for lack of time, on device memory"));
}

}  // namespace
}  // namespace trimtab
