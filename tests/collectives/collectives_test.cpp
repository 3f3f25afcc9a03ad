#include "core/problem.hpp"
#include "tests/messages/scenario_jobs.hpp"

namespace trimtab {
namespace {

// The calls in the statistics, by one of their words: 0 for the operation, 1 the algorithm, 2 the memory kind.
std::map<std::string, int> collective_calls_by(std::size_t word, const JobResult& result) {
  std::map<std::string, int> calls;
  for (const auto& [row, count] : result.calls) {
    if (!row.starts_with("p2p ")) calls[std::string{split(row, ' ').at(word)}] += count;
  }
  return calls;
}

class HostCollectives : public ScenarioJobs {
 protected:
  static JobResult pass(std::string_view arguments, Environment environment, int ranks) {
    return play(folder + "message_scenarios", arguments, std::move(environment), ranks);
  }
};

TEST_F(HostCollectives, AreRightOnOneNode) {
  pass(
      "calls staged known_faults pending on_parts_of_the_world a_large_broadcast_under_three_types "
      "invalid one_invalid_call_holds_up_no_rank_in_the_last_resort lifetimes",
      {}, 5);
}

TEST_F(HostCollectives, AreRightAcrossNodes) {
  pass("every_call known_faults pending lifetimes invalid_across_nodes", {{"TRIMTAB_VIRTUAL_NODES", "2"}}, 4);
}

TEST_F(HostCollectives, HoldBackASenderThatRunsFarAhead) {
  pass("a_root_that_runs_far_ahead_is_held_back", {{"TRIMTAB_VIRTUAL_NODES", "2"}, {"TRIMTAB_FORCE", "bcast=knomial"}},
       2);
}

TEST_F(HostCollectives, AreCountedUnderOneNameInEveryForm) {
  std::map<std::string, int> expected;
  for (const Operation op : collectives) expected[std::string{name(op)}] = 4;
  ++expected["barrier"];  // which ends the scenario
  EXPECT_EQ(expected.size(), 17U);
  EXPECT_EQ(collective_calls_by(0, pass("each_form_once", {}, 3)), expected);
}

using Collectives = GpuScenarioJobs;

TEST_P(Collectives, AreRightOnOneRank) { pass("every_call known_faults on_cartesian_grids", {}, 1); }

TEST_P(Collectives, AreRightOnEveryMixOfMemory) {
  const JobResult result = pass(
      "calls staged known_faults pending every_assignment_of_host_and_device nonblocking_on_the_device "
      "invalid",
      {}, 3);
  EXPECT_THAT(collective_calls_by(2, result), testing::SizeIs(4));
}

TEST_P(Collectives, AreRightWithLittleSharedMemory) {
  pass("every_call pending seed=1", {{"TRIMTAB_SHARED_BYTES", "64K"}, {"TRIMTAB_IPC_CACHE_ENTRIES", "2"}}, 2);
}

TEST_P(Collectives, AreRightAcrossUnevenNodes) {
  pass("every_call pending on_parts_of_the_world seed=2 sizes=0,8,700,70000", {{"TRIMTAB_VIRTUAL_NODES", "2"}}, 5);
}

TEST_P(Collectives, AreRightWhenOpenMpiServesThem) {
  std::string forced;
  for (const Operation op : collectives) forced += fmt::format("{}{}=native", forced.empty() ? "" : ",", name(op));
  const JobResult result =
      pass("calls calls_that_open_mpi_gets_wrong padded_elements_that_end_just_past_a_piece pending seed=3",
           {{"TRIMTAB_FORCE", forced}}, 4);
  EXPECT_THAT(collective_calls_by(1, result), testing::Each(testing::Key(testing::AnyOf("native", "none"))));
}

TEST_P(Collectives, WorkAmongThreadsAndAdvanceOnTheProgressThread) {
  pass("calling_threads threads=multiple", {}, 3);
  pass("calls_advance_without_any_mpi_call pending callbacks_run_when_the_parent_of_a_duplicate_is_freed",
       {{"TRIMTAB_PROGRESS_THREAD", "1"}}, 2);
}

TEST_P(Collectives, CheckingNamesRanksThatDisagreeAndPassesThoseThatAgree) {
  const JobResult result =
      pass("disagreements every_call starting_waits_for_no_peer on_an_intercommunicator sizes=0,40",
           {{"TRIMTAB_CHECK", "1"}}, 4);
  EXPECT_THAT(result.messages,
              testing::Contains("trimtab: ranks disagree on the root: 3 on ranks 0-2, 0 on rank 3 (in bcast)"));
  for (const char* subject : {"operation", "size", "reduction"}) {
    EXPECT_THAT(result.messages,
                testing::Contains(testing::ContainsRegex(fmt::format("disagree on .*{}.* rank 3", subject))));
  }
}

INSTANTIATE_TEST_SUITE_P(, Collectives, testing::Values(GpuKind::simulated, GpuKind::cuda), gpu_kind_name);

}  // namespace
}  // namespace trimtab
