#include "tests/messages/gpu.hpp"
#include "tests/messages/scenario_jobs.hpp"
#include "tests/support/described_node.hpp"
#include "tests/support/sandbox.hpp"

namespace trimtab {
namespace {

using testing::Contains;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Key;
using testing::Not;
using testing::StartsWith;

// The built-in table stages all but the largest messages between ranks that time-slice a GPU.
const Environment preferring_ipc{{"TRIMTAB_TABLE", TRIMTAB_SOURCE_DIR "/tests/messages/mapping.json"}};

using Messages = ScenarioJobs;

TEST_F(Messages, AJobWithoutAGpuPassesTheHostScenarios) {
  if (gpu_is_visible()) GTEST_SKIP() << "skipped: this machine has a GPU";
  play(folder + "message_scenarios", "transfers modes matching requests errors local pairs=host:host",
       {{"OMPI_MCA_btl_vader_single_copy_mechanism", "none"}, {"OMPI_MCA_smsc", "^cma"}}, 2);
}

TEST_F(Messages, FortranTakesTheSameRoute) {
  const std::string program = folder + "fortran_ring";
  if (!std::filesystem::exists(program)) GTEST_SKIP() << "skipped: no Fortran compiler for this MPI";
  JobResult result = play(program, "", {{"LD_PRELOAD", simulated_library}, {"TRIMTAB_FORCE", "p2p=pipeline"}}, 2);
  EXPECT_EQ(result.calls["p2p pipeline host"], 2);
}

TEST_F(Messages, ProcessesOfAnotherJobGetPlainData) {
  // Open MPI joins separate jobs by TCP only.
  simulate("a_spawned_process", {{"OMPI_MCA_btl", "self,vader,tcp"}, {"OMPI_MCA_btl_tcp_if_include", "lo"}});
}

TEST_F(Messages, AFailingGpuFailsItsOwnCallsAndItsReceivers) { simulate("a_failing_gpu"); }

TEST_F(Messages, ARankThatNeverUsesItsGpuAsksNothingOfTheDriver) {
  simulate("the_gpu_is_used_late_or_never", preferring_ipc);
}

TEST_F(Messages, EachRankFollowsItsGpuOnceOnRequest) {
  const ScratchDirectory scratch;
  const std::string node = scratch.write("node.xml", DescribedNode{{{"G"}, {"G"}}, 2}.xml());
  const auto notices = [&](const char* rebinds) {
    const JobResult result =
        simulate("modes pairs=device:device", {{"HWLOC_XMLFILE", node}, {"TRIMTAB_REBIND", rebinds}});
    // The simulated GPU is neither of the described ones.
    return std::ranges::count_if(split(result.errors, '\n'), [](std::string_view line) {
      return line.starts_with("trimtab: TRIMTAB_REBIND: cannot tell where the GPU in use is");
    });
  };
  EXPECT_EQ(notices("0"), 0);
  EXPECT_EQ(notices("1"), 2);
}

// From a line "NAME=NUMBER".
std::size_t printed_number(const JobResult& result, const std::string& name) {
  for (const std::string_view line : split(result.output, '\n')) {
    if (line.starts_with(name + '=')) return std::stoull(std::string{line.substr(name.size() + 1)});
  }
  ADD_FAILURE() << "the job did not print " << name;
  return 0;
}

// Ranks 0 and 1 share a node, and rank 2 has another.
TEST_F(Messages, ASmallBudgetOfPinnedMemoryIsEnough) {
  const JobResult result = simulate(
      "calls_of_fixed_sizes every_call the_librarys_gpu_memory_is_printed faults=pinned_budget memory=device "
      "sizes=70000 modes=nonblocking",
      {{"TRIMTAB_VIRTUAL_NODES", "2"}}, 3);
  EXPECT_GT(printed_number(result, "over_budget"), 0U);
  EXPECT_GT(printed_number(result, "pinned"), 0U);
  EXPECT_LE(printed_number(result, "pinned"), scenario::small_pinned_budget_bytes);
}

// Two ranks a node. Timing, and the sizes that the pool keeps, move a peak by less than half of the calls' 1 MiB.
TEST_F(Messages, PinnedAndDeviceMemoryDoNotGrowWithTheNodes) {
  const auto on = [](int nodes) {
    return simulate("calls_of_fixed_sizes the_librarys_gpu_memory_is_printed",
                    {{"TRIMTAB_VIRTUAL_NODES", std::to_string(nodes)}}, 2 * nodes);
  };
  const JobResult few = on(2);
  const JobResult many = on(6);
  for (const char* const kind : {"pinned", "device"}) {
    EXPECT_GE(printed_number(few, kind), mebibyte / 2) << kind;
    EXPECT_LT(printed_number(many, kind), printed_number(few, kind) + mebibyte / 2) << kind;
  }
}

class OnGpu : public GpuScenarioJobs {
 protected:
  // For scenarios that need counts or faults.
  JobResult pass_watched(std::string_view arguments, Environment environment = {}) const {
    if (is_real()) environment.emplace("LD_PRELOAD", folder + "libtrimtab_shimmed.so");
    return pass(arguments, std::move(environment));
  }

  static void expect_refusals(const JobResult& result, std::string_view faults) {
    if (!is_real()) return;
    for (const std::string_view fault : split(faults, ',')) {
      EXPECT_THAT(result.errors, HasSubstr(fmt::format("shim refused {}\n", fault)));
    }
  }

  void force(const std::string& choice, const std::string& options, Environment environment = {}) const {
    environment.emplace("TRIMTAB_FORCE", "p2p=" + choice);
    environment.emplace("TRIMTAB_IPC_CACHE_ENTRIES", "2");
    expect_served_by(choice, pass("forced " + options, std::move(environment)));
  }

  // Every message of the group `forced` must be counted, under the forced protocol.
  static void expect_served_by(const std::string& choice, JobResult result) {
    std::map<std::string, int> sent;
    for (const std::string_view line : split(result.output, '\n')) {
      if (line.starts_with("sent ")) ++sent[fmt::format("p2p {} {}", split(choice, ':').front(), line.substr(5))];
    }
    std::erase_if(result.calls, [](const auto& row) { return !row.first.starts_with("p2p "); });
    EXPECT_FALSE(sent.empty());
    EXPECT_EQ(result.calls, sent) << choice;
  }

  static std::string pairs(std::string_view sources, std::string_view destinations) {
    std::string list;
    for (const std::string_view from : split(sources, ' ')) {
      for (const std::string_view to : split(destinations, ' ')) list += fmt::format("{}:{},", from, to);
    }
    return list;
  }
};

TEST_P(OnGpu, DataArrivesForEveryPairSizeAndType) { pass("transfers local gpu"); }

TEST_P(OnGpu, CallsMeanWhatMpiSays) {
  pass(
      "modes matching requests errors progress_within_other_calls a_freed_communicators_handler_is_told "
      "thousands_of_receives_in_any_order cancelled_receives_are_left_to_finalize");
}

TEST_P(OnGpu, ThreadsAndTheProgressThread) {
  pass(fmt::format("threads threads=multiple progress_within_other_calls {}", is_real() ? "gpu_first=1" : ""),
       {{"TRIMTAB_PROGRESS_THREAD", "1"}});
  if (!is_real()) pass("threads threads=multiple modes requests", preferring_ipc);
}

TEST_P(OnGpu, MappedMemoryAndContextsComeAndGo) {
  Environment environment = preferring_ipc;
  std::string arguments = "reuse gpu matching errors";
  const Descriptor claim = is_real() ? claim_most_of_the_gpu() : Descriptor{};
  if (is_real()) {
    const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
    arguments = fmt::format("cuda_starts_late_or_never {} the_context_changes_before_the_wait visible={}", arguments,
                            visible != nullptr ? visible : "");
    environment.emplace("CUDA_VISIBLE_DEVICES", "-1");
  }
  EXPECT_GT(pass(arguments, environment).calls["p2p ipc_leader device"], 200);
}

// Ranks 0 and 1 share a node, and rank 2 has another.
TEST_P(OnGpu, CommunicatorsAcrossNodesWithoutIpcOrIdleMemory) {
  const JobResult result =
      pass("communicators", {{"TRIMTAB_VIRTUAL_NODES", "2"}, {"TRIMTAB_IPC", "0"}, {"TRIMTAB_POOL_BYTES", "64K"}}, 3);
  EXPECT_THAT(result.calls, Contains(Key("p2p pipeline device")));
  EXPECT_THAT(result.calls, Not(Contains(Key(HasSubstr("ipc")))));
  if (!is_real()) pass("communicators", {}, 3);
}

TEST_P(OnGpu, RefusedMemoryDegradesWithoutCorruption) {
  // Without memory for its kernels, a type takes a copy per block, which is slow on a real GPU.
  const int most_bytes = is_real() ? 100'004 : 2'700'004;
  const auto refuse = [&](std::string_view faults) {
    return pass_watched(fmt::format("faults={} forced_protocol twenty_in_flight small_sends_head_to_head "
                                    "buffered_sends_need_no_receiver local most_bytes={}",
                                    faults, most_bytes),
                        preferring_ipc);
  };
  const JobResult result = refuse("pinned,device,pin,export,open");
  expect_refusals(result, "pinned,device,pin,export");
  EXPECT_THAT(result.calls, Not(Contains(Key(HasSubstr("ipc")))));
  if (is_real()) return;
  refuse("pinned,pin@0");
  refuse("device,export@1");
}

// Ranks 0 and 1 share a node, and rank 2 has another.
TEST_P(OnGpu, AJobThatMayLockNoMemoryIsRight) {
  pass("calls_of_fixed_sizes no_locked_memory=1", {{"TRIMTAB_VIRTUAL_NODES", "2"}}, 3);
}

TEST_P(OnGpu, RefusedMappingsAreStaged) {
  const auto refuse = [&](std::string_view faults) {
    return pass_watched(fmt::format("faults={} forced pairs=device:device,managed:device", faults), preferring_ipc);
  };
  // The lower rank is the one that maps for ipc_leader.
  const JobResult on_one = refuse("open@0");
  expect_refusals(on_one, "open");
  EXPECT_THAT(on_one.calls, Contains(Key("p2p shared_pipeline device")));
  EXPECT_THAT(on_one.calls, Not(Contains(Key(HasSubstr("ipc_leader")))));
  if (is_real()) return;
  const JobResult on_both = refuse("open");
  EXPECT_THAT(on_both.calls, Contains(Key(StartsWith("p2p "))));
  EXPECT_THAT(on_both.calls, Not(Contains(Key(HasSubstr("ipc")))));
}

TEST_P(OnGpu, ManyBlocksAndMessagesTakeFewLaunches) {
  const JobResult result = pass_watched("many_blocks_take_few_launches many_messages_take_few_launches");
  EXPECT_THAT(result.output, ContainsRegex("rank 0 counted [1-9]"));
  EXPECT_THAT(result.output, ContainsRegex("rank 1 counted [1-9]"));
}

TEST_P(OnGpu, ForcedEager) { force("eager", "most_bytes=262144"); }
TEST_P(OnGpu, ForcedEagerKernel) { force("eager_kernel", "most_bytes=262144"); }

TEST_P(OnGpu, ForcedIpcGet) {
  force("ipc_get", "forced_protocol_is_refused refused=device:host pairs=" + pairs("device", "pinned managed device"));
  if (!is_real()) force("ipc_get:kernel=0", "pairs=" + pairs("device", "pinned managed device"));
}

TEST_P(OnGpu, ForcedIpcPut) {
  force("ipc_put", "forced_protocol_is_refused refused=host:device pairs=" + pairs("pinned managed device", "device"));
  if (!is_real()) force("ipc_put:kernel=0", "pairs=" + pairs("pinned managed device", "device"));
}

TEST_P(OnGpu, ForcedIpcLeader) {
  force("ipc_leader:kernel=0", "pairs=device:device");
  if (!is_real()) force("ipc_leader", "pairs=device:device");
}

TEST_P(OnGpu, ForcedIpcBounce) {
  force("ipc_bounce:chunk_bytes=128K", "pairs=" + pairs("pinned managed device", "pinned managed device"));
}

TEST_P(OnGpu, ForcedSharedPipeline) { force("shared_pipeline:chunk_bytes=64K", ""); }
TEST_P(OnGpu, ForcedPipeline) { force("pipeline:chunk_bytes=64K", "", {{"TRIMTAB_VIRTUAL_NODES", "2"}}); }

TEST_P(OnGpu, ForcedManaged) {
  force("managed:chunk_bytes=128K",
        "in_flight=managed:managed pairs=" + pairs("managed", "host pinned managed device") +
            pairs("host pinned device", "managed"));
}

TEST_P(OnGpu, ForcedCompressed) {
  force("compressed:chunk_bytes=128K", "smooth_and_random_fields", {{"TRIMTAB_VIRTUAL_NODES", "2"}});
}

TEST_P(OnGpu, ForcedProtocolsForHostMemory) {
  if (is_real()) GTEST_SKIP() << "skipped: these protocols make no use of the GPU";
  const std::string options = "in_flight=host:pinned pairs=" + pairs("host pinned", "host pinned");
  force("cma", options + " dense=1 forced_protocol_is_refused refused=device:host");
  force("native", options);
}

TEST_P(OnGpu, ForcedNativeOnGpuMemory) {
  if (!is_real()) GTEST_SKIP() << "skipped: Open MPI cannot reach the simulated GPU";
  // Some versions of UCX look for a context within MPI_Init.
  const JobResult result =
      pass("end_unless_cuda_aware forced gpu_first=1 pairs=device:device,device:host,host:device,managed:device",
           {{"TRIMTAB_FORCE", "p2p=native"}});
  if (result.output.find("not CUDA-aware") != std::string::npos) GTEST_SKIP() << "skipped: Open MPI is not CUDA-aware";
  expect_served_by("native", result);
}

INSTANTIATE_TEST_SUITE_P(, OnGpu, testing::Values(GpuKind::simulated, GpuKind::cuda), gpu_kind_name);

}  // namespace
}  // namespace trimtab
