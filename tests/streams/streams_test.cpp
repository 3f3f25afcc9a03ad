#include <set>

#include "tests/messages/scenario_jobs.hpp"

namespace trimtab {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::UnorderedElementsAre;

// As "OPERATION MECHANISM".
std::set<std::string> mechanisms_in(const JobResult& result) {
  std::set<std::string> mechanisms;
  for (const auto& [row, count] : result.calls) {
    if (row.starts_with("enqueue_") && row.find(" none ") == std::string::npos) {
      mechanisms.insert(row.substr(0, row.rfind(' ')));
    }
  }
  return mechanisms;
}

Environment with_stream_table(const std::string& name, Environment environment = {}) {
  environment.emplace("TRIMTAB_TABLE", TRIMTAB_SOURCE_DIR "/tests/streams/" + name);
  return environment;
}

class OnStreams : public GpuScenarioJobs {
 protected:
  static JobResult enqueue(std::string_view arguments, Environment environment = {}, int ranks = 2) {
    if (!is_real()) environment.emplace("LD_PRELOAD", simulated_library);
    const std::string programs = TRIMTAB_BINARY_DIR "/tests/streams/";
    return play(programs + (is_real() ? "cuda_stream_scenarios" : "stream_scenarios"), arguments,
                std::move(environment), ranks);
  }

  static bool lacks_nccl() {
    return is_real() && !std::filesystem::exists(TRIMTAB_BINARY_DIR "/tests/preload/nccl_scenarios");
  }
  // NCCL takes ranks that share a GPU only from hosts of different names, and then goes through sockets.
  static Environment through_nccl() {
    return with_stream_table(
        "through_nccl.json",
        {{"SIMULATED_NCCL", "1"}, {"NCCL_SOCKET_IFNAME", "lo"}, {"NCCL_IB_DISABLE", "1"}, {"NCCL_RAS_ENABLE", "0"}});
  }
};

TEST_P(OnStreams, CallsAndGraphsAreRightByFlags) {
  const JobResult result = enqueue(
      "enqueued rings graphs opposite_orders a_halo_exchange_and_its_allreduce_take_five_nodes_or_three "
      "nobody_waits_for_the_stream");
  EXPECT_THAT(mechanisms_in(result), UnorderedElementsAre("enqueue_p2p flags", "enqueue_coll flags"));
  EXPECT_THAT(result.messages, IsEmpty());
}

TEST_P(OnStreams, CallsAndGraphsAreRightByIpcAndGiveWayWhenTheDepotIsFull) {
  const JobResult result = enqueue("enqueued rings graphs opposite_orders enqueued_mistakes assert=1",
                                   with_stream_table("mapping.json", {{"TRIMTAB_STAGING_BYTES", "64K"}}));
  EXPECT_THAT(mechanisms_in(result), IsSupersetOf({"enqueue_p2p ipc", "enqueue_p2p flags", "enqueue_coll ipc"}));
}

TEST_P(OnStreams, CallsAndGraphsAreRightByCallbacksAndASecondStreamTakesFlags) {
  // CUDA holds the host up before a stream has the 120 callbacks of 40 rounds pending.
  const JobResult result = enqueue("enqueued rings graphs opposite_orders enqueued_collectives sizes=700 ahead=6",
                                   with_stream_table("calling_back.json"));
  EXPECT_THAT(mechanisms_in(result), UnorderedElementsAre("enqueue_p2p callback", "enqueue_coll callback",
                                                          "enqueue_p2p flags", "enqueue_coll flags"));
}

TEST_P(OnStreams, CallsAreSteeredAndCounted) { enqueue("steered_streams"); }

TEST_P(OnStreams, AKernelCanWaitInTheStreamsPlace) {
  enqueue("each_replay_moves_fresh_data the_class_enqueues_typed_calls a_receiver_is_late_at_the_end assert=1",
          {{"TRIMTAB_FORCE", "enqueue_p2p=ipc:kernel=1,enqueue_coll=flags:kernel=1"}});
}

TEST_P(OnStreams, EveryCollectiveIsRightOnOneNodeAndAcrossNodes) {
  EXPECT_THAT(mechanisms_in(enqueue("enqueued_collectives", with_stream_table("mapping.json"), 3)),
              UnorderedElementsAre("enqueue_coll ipc", "enqueue_coll flags", "enqueue_p2p flags"));
  const JobResult result = enqueue(
      "enqueued_collectives rings each_replay_moves_fresh_data a_collective_that_one_rank_gets_wrong_fails_the_others "
      "sizes=12,30000 seed=1 assert=1",
      {{"TRIMTAB_VIRTUAL_NODES", "2"}}, 4);
  EXPECT_THAT(mechanisms_in(result),
              UnorderedElementsAre("enqueue_p2p ipc", "enqueue_p2p flags", "enqueue_coll flags"));
}

TEST_P(OnStreams, OneRankTalksToItself) {
  // On the real GPU, the ring of notes goes round.
  enqueue(
      std::string{"enqueued_collectives rings graphs sizes=700 assert=1"} + (is_real() ? " flat replays=30000" : ""),
      {}, 1);
}

TEST_P(OnStreams, MemoryStaysFlatOverManyReplays) {
  JobResult result = enqueue(is_real() ? "flat assert=1 replays=10000" : "flat assert=1");
  EXPECT_GT(result.calls["enqueue_p2p ipc device"], 4000);
  EXPECT_EQ(result.calls["enqueue_p2p flags device"], 0) << "slots of the depot were lost";
}

TEST_P(OnStreams, MistakesAreNamedAndLeaveNoStreamWaiting) {
  const JobResult result = enqueue("enqueued_mistakes a_receive_is_never_matched");
  for (const char* words :
       {"MPIX_Stream_create cannot be captured", "MPIX_Stream_comm_create cannot be captured",
        "a plain call on GPU memory cannot be captured", "enqueued outside this capture cannot be captured",
        "an enqueued receive failed: rank 0 sent 16 bytes with tag 0, and the buffer holds 8",
        "an enqueued receive failed: its peer had not answered when MPI was finalised"}) {
    EXPECT_THAT(result.messages, Contains(HasSubstr(words)));
  }
}

TEST_P(OnStreams, CheckingNamesRanksThatDisagree) {
  const JobResult result = enqueue("ranks_that_disagree_on_a_size_all_fail", {{"TRIMTAB_CHECK", "1"}});
  EXPECT_THAT(result.messages, Contains(HasSubstr("400000 bytes on rank 0, 800000 bytes on rank 1 (in allreduce)")));
  EXPECT_THAT(result.messages, Contains(HasSubstr("400000 bytes on rank 0, 16 bytes on rank 1 (in allreduce)")));
}

TEST_P(OnStreams, BlockingCallbacksOfTwoStreamsCanDeadlockSoForcedOnesAreRefused) {
  const JobResult result =
      enqueue("the_programs_own_callbacks_exchange_in_opposite_orders a_second_stream_is_refused_callbacks",
              {{"TRIMTAB_FORCE", "enqueue_p2p=callback,enqueue_coll=callback"}});
  EXPECT_THAT(result.messages, Contains(HasSubstr("another stream of this process uses callbacks")));
  EXPECT_THAT(result.output, HasSubstr(is_real() ? "blocking callbacks " : "blocking callbacks deadlock"));
}

TEST_P(OnStreams, RanksGoWithoutIpcTogetherAndNameALackOfMemory) {
  if (is_real()) GTEST_SKIP() << "skipped: only the simulated GPU takes faults here";
  const JobResult result =
      enqueue("the_class_enqueues_typed_calls a_call_without_memory_to_stage_it_is_refused assert=1 faults=open@1",
              with_stream_table("mapping.json"));
  EXPECT_THAT(mechanisms_in(result), UnorderedElementsAre("enqueue_p2p flags", "enqueue_coll flags"));
  EXPECT_THAT(result.messages,
              Contains(HasSubstr("enqueued messages go without IPC: a peer's GPU memory cannot be mapped")));
}

TEST_P(OnStreams, AWaitThatTheDriverRefusesLeavesLaterOnesWhole) {
  if (is_real()) GTEST_SKIP() << "skipped: only the simulated GPU takes faults here";
  EXPECT_THAT(enqueue("a_refused_wait_opens_no_later_one").messages,
              Contains(HasSubstr("refused to make a stream wait")));
}

TEST_P(OnStreams, CollectivesAreRightByNccl) {
  if (lacks_nccl()) GTEST_SKIP() << "skipped: no NCCL";
  const JobResult result = enqueue(
      "every_collective_is_enqueued_and_replayed a_refusal_ends_nccl_for_its_communicator sizes=12,30000 own_hosts=1",
      through_nccl());
  EXPECT_THAT(mechanisms_in(result), Contains("enqueue_coll nccl"));
}

TEST_P(OnStreams, NcclIsNotGivenThePerThreadStream) {
  if (lacks_nccl()) GTEST_SKIP() << "skipped: no NCCL";
  const JobResult result = enqueue(
      std::string{"the_per_thread_stream_goes_without_nccl"} + (is_real() ? " gpu_first=1" : ""), through_nccl());
  EXPECT_THAT(mechanisms_in(result), testing::Not(Contains("enqueue_coll nccl")));
  EXPECT_THAT(result.messages, Contains(HasSubstr("cudaStreamPerThread is another stream")));
}

TEST_P(OnStreams, TheDefaultStreamAndAResetDoNoHarm) {
  if (!is_real()) GTEST_SKIP() << "skipped: only CUDA has these";
  enqueue("cuda_only assert=1");
}

INSTANTIATE_TEST_SUITE_P(, OnStreams, testing::Values(GpuKind::simulated, GpuKind::cuda), gpu_kind_name);

}  // namespace
}  // namespace trimtab
