#include <set>

#include "tests/messages/scenario_jobs.hpp"

namespace trimtab {
namespace {

using testing::HasSubstr;
using testing::IsSupersetOf;

// As "operation protocol".
std::set<std::string> one_sided_protocols_in(const JobResult& result) {
  std::set<std::string> protocols;
  for (const auto& [row, calls] : result.calls) {
    const std::vector<std::string_view> words = split(row, ' ');
    if (is_one_sided(parse_operation(words[0])) && words[1] != "none") {
      protocols.insert(fmt::format("{} {}", words[0], words[1]));
    }
  }
  return protocols;
}

std::set<std::string> every_operation_by(std::string_view protocols) {
  std::set<std::string> rows;
  for (const std::string_view protocol : split(protocols, ' ')) {
    for (const char* const op : {"put", "get", "accumulate"}) rows.insert(fmt::format("{} {}", op, protocol));
  }
  return rows;
}

// With its atomics on short runs, Open MPI 4.1 fetches garbage for an MPI_Get_accumulate with gaps.
const Environment sound_host_windows{{"OMPI_MCA_osc_rdma_network_max_amo", "0"}};

using Windows = ScenarioJobs;

// Which also shows that the scenarios ask no more than Open MPI gives.
TEST_F(Windows, AJobWithoutAGpuLeavesThemToOpenMpi) {
  if (gpu_is_visible()) GTEST_SKIP() << "skipped: this machine has a GPU";
  const JobResult result = play(folder + "message_scenarios", "accesses epochs windows=host", sound_host_windows, 2);
  EXPECT_THAT(one_sided_protocols_in(result), testing::IsEmpty());
}

TEST_F(Windows, HostWindowsThatOpenMpiCannotMakeAreTrimtabs) {
  const JobResult result = simulate(
      "accesses epochs an_origin_may_be_shorter_than_its_target a_dynamic_window_may_assert_host_memory windows=host",
      {{"OMPI_MCA_osc", "sm"}});
  EXPECT_THAT(one_sided_protocols_in(result), IsSupersetOf(every_operation_by("staged")));
}

TEST_F(Windows, FortranTakesTheSameRoute) {
  const std::string program = TRIMTAB_BINARY_DIR "/tests/one_sided/fortran_window";
  if (!std::filesystem::exists(program)) GTEST_SKIP() << "skipped: no Fortran compiler for this MPI";
  JobResult result = play(program, "", {{"LD_PRELOAD", simulated_library}, {"TRIMTAB_FORCE", "accumulate=staged"}}, 2);
  EXPECT_EQ(result.calls["accumulate staged host"], 2);
}

TEST_F(Windows, MemoryThatCannotBeMappedOrPinnedIsStaged) {
  const JobResult result = simulate(
      "faults=open@0,export@0,pinned@1,device@1 every_call_in_every_epoch arithmetic failing_windows windows=device",
      {{"TRIMTAB_CROSS_MEMORY", "0"}});
  EXPECT_EQ(one_sided_protocols_in(result), every_operation_by("staged"));
  EXPECT_THAT(result.errors, HasSubstr("cannot be mapped"));
}

class WindowsOnGpu : public GpuScenarioJobs {
 protected:
  static std::string kinds() {
    return is_real() ? " windows=device,managed,mixed,host,pooled origins=host,pinned,managed,device,pooled "
                       "absent=device seconds=200"
                     : "";
  }
};

TEST_P(WindowsOnGpu, CallsMeanWhatMpiSaysWithinANode) {
  const JobResult result =
      pass("accesses arithmetic atomics epochs absent_targets window_lifetimes window_misuse unfreed_windows" + kinds(),
           sound_host_windows);
  EXPECT_THAT(one_sided_protocols_in(result), IsSupersetOf(every_operation_by("ipc staged native")));
  EXPECT_THAT(result.errors, HasSubstr(R"(trimtab_memory: unknown memory "devcie"; did you mean "device"?)"));
}

// Ranks 0 and 1 share a node, and rank 2 has another. So origins of both kinds contend.
TEST_P(WindowsOnGpu, CallsMeanWhatMpiSaysAcrossNodes) {
  const JobResult result =
      pass("accesses atomics epochs window_misuse attached_memory_comes_and_goes windows=device,mixed seed=2",
           {{"TRIMTAB_VIRTUAL_NODES", "2"}}, 3);
  EXPECT_THAT(one_sided_protocols_in(result), IsSupersetOf(every_operation_by("ipc staged")));
}

TEST_P(WindowsOnGpu, FourRanksLoseNoUpdate) {
  JobResult result = pass("atomics windows=device tickets=10000 seconds=100", {}, 4);
  EXPECT_THAT(one_sided_protocols_in(result), testing::ElementsAre("accumulate ipc"));
}

TEST_P(WindowsOnGpu, SmallChunksPassByIpcWithTheOtherParameters) {
  const JobResult result = pass(
      "every_call_in_every_epoch contended_arrays_add_up refused_accesses windows=device seed=3",
      {{"TRIMTAB_FORCE",
        "put=ipc:kernel=1:chunk_bytes=1K,get=ipc:kernel=1:chunk_bytes=1K,accumulate=ipc:kernel=0:chunk_bytes=1K"}});
  EXPECT_EQ(one_sided_protocols_in(result), every_operation_by("ipc"));
  EXPECT_THAT(result.errors, HasSubstr("the forced put protocol ipc cannot run: the window is not device memory"));
}

TEST_P(WindowsOnGpu, ThreadsAndTheProgressThread) {
  pass("threads=multiple threaded_windows atomics epochs windows=device,managed,host",
       {{"TRIMTAB_PROGRESS_THREAD", "1"}});
}

TEST_P(WindowsOnGpu, SmallChunksAreStagedWithoutSharedMemory) {
  const JobResult result =
      pass("threads=multiple threaded_windows every_call_in_every_epoch arithmetic atomics windows=device seed=4",
           {{"TRIMTAB_SHARED_MEMORY", "0"},
            {"TRIMTAB_FORCE",
             "put=staged:chunk_bytes=1K,get=staged:chunk_bytes=1K,accumulate=staged:chunk_bytes=4K:kernel=0"}});
  EXPECT_EQ(one_sided_protocols_in(result), every_operation_by("staged"));
}

INSTANTIATE_TEST_SUITE_P(, WindowsOnGpu, testing::Values(GpuKind::simulated, GpuKind::cuda), gpu_kind_name);

}  // namespace
}  // namespace trimtab
