// libtrimtab.so under unmodified programs, as mpirun starts them.
#include <filesystem>

#include "tests/preload/preloaded.hpp"
#include "topology/machine.hpp"

namespace trimtab {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

const std::string programs = TRIMTAB_BINARY_DIR "/tests/preload/";

class Preloaded : public UnderLibrary {
 protected:
  static JobResult succeeds(std::vector<std::string> command, Environment environment = {}, int ranks = 3) {
    JobResult result = run(std::move(command), std::move(environment), ranks);
    EXPECT_EQ(result.status, 0) << result.output << result.errors;
    return result;
  }

  static std::vector<std::string> host(const std::string& scenario) { return {programs + "host_scenarios", scenario}; }

  // The scenario, with the variable set on the last of three ranks only.
  std::vector<std::string> on_last_rank(std::string_view assignment) const {
    return {scratch_.write_script(
                "rank.sh", fmt::format("[ \"$OMPI_COMM_WORLD_RANK\" = 2 ] && export {}\nexec \"$@\"", assignment)),
            programs + "host_scenarios", "each_once"};
  }

  static void expect_stopped(const JobResult& result, const std::string& message) {
    EXPECT_EQ(result.status, 2) << result.errors;
    EXPECT_THAT(result.messages, ElementsAre(HasSubstr(message)));
  }
};

TEST_F(Preloaded, ServesAndCountsEachCollectiveAfterEitherInitialisation) {
  for (const char* scenario : {"each_once", "each_once_threaded"}) {
    const JobResult result = succeeds(host(scenario));
    EXPECT_THAT(result.calls, ElementsAre(Pair("allgather inline host", 1), Pair("allreduce inline host", 1),
                                          Pair("alltoall inline host", 1), Pair("barrier inline host", 1),
                                          Pair("bcast inline host", 1), Pair("reduce inline host", 1)));
    EXPECT_THAT(result.messages, IsEmpty());
  }
}

TEST_F(Preloaded, WorksWhenLinkedAfterMpi) {
  EXPECT_EQ(succeeds({programs + "linked_scenarios", "each_once"}, {{"LD_PRELOAD", ""}}).calls.size(), 6U);
}

TEST_F(Preloaded, ExportsOnlyMpiEntryPoints) {
  const ProcessResult symbols = run_process({{"nm", "-D", "--defined-only", "-j", built_library}, {}, {}, true});
  EXPECT_THAT(split(symbols.output, '\n'),
              testing::AllOf(testing::Contains("PMPI_Allreduce"),
                             testing::Each(testing::ContainsRegex("^(P?MPIX?_|p?mpi_win_get_attr_$|trimtab_)"))));
}

TEST_F(Preloaded, DisablingOnAnyRankLeavesEverythingToOpenMpi) {
  EXPECT_THAT(succeeds(host("each_once"), {{"TRIMTAB_DISABLE", "1"}, {"TRIMTAB_TABLE", "missing.json"}}).errors,
              testing::Not(HasSubstr("trimtab")));
  const JobResult partly = succeeds(on_last_rank("TRIMTAB_DISABLE=1"));
  EXPECT_THAT(partly.calls, IsEmpty());
  EXPECT_THAT(partly.messages, ElementsAre(HasSubstr("TRIMTAB_DISABLE")));
}

TEST_F(Preloaded, AForcedAlgorithmRunsOrIsOneError) {
  JobResult forced = succeeds(host("each_once"), {{"TRIMTAB_FORCE", "Allreduce=tree:radix=2, bcast=native"}});
  EXPECT_EQ(forced.calls["allreduce tree host"], 1);
  EXPECT_EQ(forced.calls["bcast native host"], 1);
  const JobResult refused = run(host("each_once"), {{"TRIMTAB_FORCE", "allreduce=ipc_leader"}});
  EXPECT_NE(refused.status, 0);
  EXPECT_THAT(refused.messages, ElementsAre(HasSubstr("allreduce=ipc_leader is forced, but cannot run")));
  expect_stopped(run(host("each_once"), {{"TRIMTAB_FORCE", "allreduce=slcies"}}), "did you mean \"slices\"");
}

TEST_F(Preloaded, AgreesWithExplainAndTheBenchmarkAroundEachThreshold) {
  write_table("site.json", R"({"op": "bcast", "bytes": {"max": "1K"}, "algorithm": "native"},
                              {"op": "bcast", "bytes": {"min": 1025, "max": "4K"}, "algorithm": "cma"})");
  const std::string timed = output_of(
      "bench coll -n 2 --ops bcast --sizes 1023,1024,1025,4095,4096,4097 --table site.json "
      "--algorithms default --time 1ms --format csv");
  for (const auto& [bytes, algorithm] : {std::pair{"1023", "native"},
                                         {"1024", "native"},
                                         {"1025", "cma"},
                                         {"4095", "cma"},
                                         {"4096", "cma"},
                                         {"4097", "eager"}}) {
    std::vector<std::string> command = host("broadcasts");
    command.emplace_back(bytes);
    EXPECT_THAT(succeeds(command, {{"TRIMTAB_TABLE", scratch_ / "site.json"}}, 2).calls,
                ElementsAre(Pair(fmt::format("bcast {} host", algorithm), 1)));
    const std::string explained =
        output_of(fmt::format("explain --table site.json --op bcast --ranks 2 --bytes {}", bytes));
    EXPECT_THAT(explained, HasSubstr(algorithm));
    EXPECT_THAT(timed, HasSubstr(fmt::format(",{},rewritten,table,{}", bytes, algorithm)));
  }
}

TEST_F(Preloaded, ABadTableStopsTheJobWithOneMessage) {
  const auto with_table = [&](std::string_view file) {
    return run(host("each_once"), {{"TRIMTAB_TABLE", scratch_ / file}});
  };
  expect_stopped(with_table("missing.json"), "missing.json: cannot read");
  scratch_.write("cut.json", R"({"format": "trimtab-table", "version": 1, "rules": [{"op")");
  expect_stopped(with_table("cut.json"), "cut.json");
  write_table("misspelt.json", R"({"op": "bcast", "algorithm": "eagre"})");
  expect_stopped(with_table("misspelt.json"), "rules[0].algorithm");
}

TEST_F(Preloaded, SettingsThatDifferBetweenRanksStopTheJobWithOneMessage) {
  write_table("other.json", R"({"op": "bcast", "algorithm": "native"})");
  expect_stopped(run(on_last_rank("TRIMTAB_TABLE=" + scratch_ / "other.json")),
                 "differs between rank 0 (none) and rank 2 (" + scratch_ / "other.json");
  expect_stopped(run(on_last_rank("TRIMTAB_FORCE=bcast=native")), "TRIMTAB_FORCE differs");
  expect_stopped(run(on_last_rank("TRIMTAB_SHARED_BYTES=lots")), "TRIMTAB_SHARED_BYTES");
  EXPECT_EQ(succeeds(on_last_rank("TRIMTAB_SHARED_BYTES=1M")).calls["allreduce inline host"], 1);
}

TEST_F(Preloaded, ATableFromAnotherKindOfMachineGetsOneWarningAndIsUsed) {
  write_table("far.json", R"({"op": "bcast", "algorithm": "native"})", R"("cores": "9999")");
  JobResult result =
      succeeds(host("each_once"), {{"TRIMTAB_TABLE", scratch_ / "far.json"}, {"TRIMTAB_VIRTUAL_NODES", "2"}});
  EXPECT_THAT(result.messages, ElementsAre(HasSubstr("far.json was tuned on another kind of machine")));
  EXPECT_EQ(result.calls["bcast native host"], 1);
}

TEST_F(Preloaded, BadArgumentsReachTheErrorHandlerOnce) { succeeds(host("bad_arguments")); }

TEST_F(Preloaded, AttributeCallbacksMayCallCollectives) {
  EXPECT_EQ(succeeds(host("callbacks")).output, "11 callbacks\n");
  succeeds(host("collectives_while_copying"));
}

TEST_F(Preloaded, ARankThatNeverWaitsStillMovesItsOtherMessages) { succeeds(host("termination_loop"), {}, 2); }

TEST_F(Preloaded, ACommunicatorFreedOnOneRankHoldsNoRoomForItsLastCall) {
  EXPECT_THAT(succeeds(host("frees_out_of_step")).calls, ElementsAre(Pair("allreduce slices host", 12)));
}

TEST_F(Preloaded, MpiIoAndForkWork) {
  succeeds({programs + "host_scenarios", "files_and_forks", scratch_ / "data"});
  EXPECT_EQ(scratch_.read("data"), "abc");
}

TEST_F(Preloaded, RanksThatWaitForOneWithoutTheLibrarySaySo) {
  Job job{on_last_rank("LD_PRELOAD="), 3, 0, {{"LD_PRELOAD", built_library}}, std::chrono::seconds{12}, true};
  EXPECT_THAT(Launcher{}.run(job).errors, HasSubstr("every rank of a job must load libtrimtab.so"));
}

TEST_F(Preloaded, ATypeAndAnOperationMayBeFreedDuringTheirCall) {
  EXPECT_THAT(succeeds(host("freed_during_call")).calls, ElementsAre(Pair("allreduce slices host", 1)));
}

TEST_F(Preloaded, WithoutCrossMemoryAttachOnOneRankAllCopyAndOneSaysSo) {
  write_table("cma.json", R"({"op": "alltoall", "algorithm": "cma"})");
  JobResult result = succeeds(host("without_cross_memory"), {{"TRIMTAB_TABLE", scratch_ / "cma.json"}});
  EXPECT_THAT(result.messages, ElementsAre(HasSubstr("cross-memory attach is refused")));
  EXPECT_EQ(result.calls["alltoall chunks host"], 1);
}

TEST_F(Preloaded, ACallThatHasBeenRepeatedStillFallsBackOnAllRanks) {
  write_table("cma.json", R"({"op": "alltoall", "algorithm": "cma"})");
  JobResult result = succeeds(host("loses_cross_memory_in_a_loop"), {{"TRIMTAB_TABLE", scratch_ / "cma.json"}});
  EXPECT_THAT(result.messages, ElementsAre(HasSubstr("alltoall cma gives way")));
  EXPECT_EQ(result.calls["alltoall cma host"], 4);
  EXPECT_EQ(result.calls["alltoall chunks host"], 3);
}

TEST_F(Preloaded, WithoutRoomForSharedMemoryOnOneRankOpenMpiServesAndOneSaysSo) {
  JobResult result = succeeds(host("with_small_files"), {{"TRIMTAB_SHARED_BYTES", "65M"}});
  EXPECT_THAT(result.messages, ElementsAre(HasSubstr("shared memory")));
  EXPECT_EQ(result.calls["allreduce native host"], 1);
}

TEST_F(Preloaded, AKilledRankEndsTheJobAndLeavesNoNamedMemory) {
  const JobResult result = run(host("killed"));
  EXPECT_NE(result.status, 0);
  EXPECT_FALSE(result.timed_out);
  EXPECT_THAT(result.output, HasSubstr("/memfd:trimtab (deleted)"));
}

TEST_F(Preloaded, ProcessesOfAJobWithoutTrimtabMeetOpenMpisCollectives) {
  // Open MPI joins separate jobs by TCP only.
  const Environment loopback{{"OMPI_MCA_btl", "self,vader,tcp"}, {"OMPI_MCA_btl_tcp_if_include", "lo"}};
  EXPECT_THAT(succeeds(host("spawns"), loopback, 2).calls,
              ElementsAre(Pair("allreduce native host", 1), Pair("barrier native host", 1)));
}

class WithTool : public Preloaded, public testing::WithParamInterface<const char*> {};

TEST_P(WithTool, EachCallIsServedOnceWhereverAProfilingToolIsLoaded) {
  const std::string program = programs + GetParam();
  if (!std::filesystem::exists(program)) GTEST_SKIP() << "skipped: no Fortran compiler for this MPI";
  const std::string tool = programs + "libcounting_tool.so";
  for (const std::string& preload :
       {built_library, fmt::format("{}:{}", tool, built_library), fmt::format("{}:{}", built_library, tool)}) {
    const JobResult result = succeeds({program, "each_once"}, {{"LD_PRELOAD", preload}}, 2);
    int allreduces = 0;
    for (const auto& [row, calls] : result.calls) allreduces += row.starts_with("allreduce ") ? calls : 0;
    EXPECT_EQ(allreduces, 1) << preload;
    // Open MPI's Fortran bindings pass by any tool that wraps only the C functions.
    const bool tool_sees_it = preload != built_library && GetParam() == std::string_view{"host_scenarios"};
    EXPECT_EQ(split(result.output, '\n').size(), tool_sees_it ? 2U : 0U) << preload;
  }
}

INSTANTIATE_TEST_SUITE_P(, WithTool,
                         testing::Values("host_scenarios", "fortran_mpif", "fortran_mpi", "fortran_mpi_f08"),
                         [](const auto& test) { return test.param; });

class CudaProgram : public Preloaded, public testing::WithParamInterface<const char*> {};

TEST_P(CudaProgram, IsRightByIpcAndByStaging) {
  const std::string program = programs + "cuda_scenarios";
  if (!gpu_is_visible() || !std::filesystem::exists(program)) GTEST_SKIP() << "skipped: no GPU or no CUDA Toolkit";
  const bool fills_gpu = GetParam() == std::string_view{"most_of_the_gpu_twice"};
  const Descriptor claim = fills_gpu ? claim_most_of_the_gpu() : Descriptor{};
  for (const char* force : {"", "allreduce=slices"}) {
    const JobResult result = succeeds({program, GetParam()}, {{"TRIMTAB_FORCE", force}}, 2);
    EXPECT_THAT(result.messages, IsEmpty());
    const bool all_on_device = GetParam() != std::string_view{"one_rank_never_starts_cuda"};
    EXPECT_EQ(result.calls.contains("allreduce ipc_leader device"), *force == '\0' && all_on_device);
  }
}

INSTANTIATE_TEST_SUITE_P(, CudaProgram,
                         testing::Values("unawaited_writes", "started_before_mpi", "one_rank_never_starts_cuda",
                                         "every_allocator", "reset_device", "while_capturing_a_graph",
                                         "thread_without_context", "most_of_the_gpu_twice"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace trimtab
