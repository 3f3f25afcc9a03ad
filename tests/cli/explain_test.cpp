#include <gmock/gmock.h>

#include "tests/cli/cli.hpp"

namespace trimtab {
namespace {

class Explain : public Cli {
 protected:
  Explain() {
    write_table("site.json", R"(
      {"op": "allreduce", "memory": "host", "bytes": {"min": "1K", "max": "64K"}, "ranks_per_node": {"min": 3, "max": 5},
       "algorithm": "slices", "parameters": {"chunk_bytes": "128K"}},
      {"op": "allreduce", "memory": "device", "mps": true, "ranks_per_gpu": 4, "algorithm": "ipc_slices"},
      {"op": "allreduce", "algorithm": "native"},
      {"op": "bcast", "algorithm": "inline"},
      {"op": "bcast", "algorithm": "cma"},
      {"op": "bcast", "algorithm": "native"})");
  }

  [[nodiscard]] std::string explain(std::string_view call, const Environment& environment = {}) const {
    return output_of(fmt::format("explain --table site.json {}", call), environment);
  }
  [[nodiscard]] testing::AssertionResult wins(int rule, std::string_view call,
                                              const Environment& environment = {}) const {
    return mentions(explain(call, environment), fmt::format("chosen by  rules[{}] of site.json\n", rule)) << call;
  }
};

TEST_F(Explain, NamesTheAlgorithmWithItsParameters) {
  EXPECT_TRUE(mentions(explain("--op AllReduce --bytes 4k --ranks 4"), "algorithm  slices:chunk_bytes=128K"));
}

TEST_F(Explain, SwitchesExactlyAtEachThreshold) {
  for (const int bytes : {1023, 1024, 1025, 65535, 65536, 65537}) {
    EXPECT_TRUE(
        wins(bytes == 1023 || bytes == 65537 ? 2 : 0, fmt::format("--op allreduce --ranks 4 --bytes {}", bytes)));
  }
  for (int ranks = 2; ranks <= 6; ++ranks) {
    EXPECT_TRUE(wins(ranks == 2 || ranks == 6 ? 2 : 0, fmt::format("--op allreduce --bytes 4K --ranks {}", ranks)));
  }
}

TEST_F(Explain, SelectsOnHowGpusAreShared) {
  EXPECT_TRUE(wins(1, "--op allreduce --bytes 4K --ranks 4 --memory device --ranks-per-gpu 4 --mps"));
  EXPECT_TRUE(wins(2, "--op allreduce --bytes 4K --ranks 4 --memory device --ranks-per-gpu 4"));
  EXPECT_TRUE(wins(2, "--op allreduce --bytes 4K --ranks 4 --memory device --ranks-per-gpu 2 --mps"));
}

TEST_F(Explain, SaysWhyEarlierRulesGaveWay) {
  const std::string output = explain("--op bcast --bytes 1M --ranks 4", {{"TRIMTAB_CROSS_MEMORY", "0"}});
  EXPECT_TRUE(mentions(output, "chosen by  rules[5] of site.json"));
  EXPECT_TRUE(mentions(output, "gave way   rules[3] of site.json, inline: a rank sends more than"));
  EXPECT_TRUE(mentions(output, "gave way   rules[4] of site.json, cma: cross-memory attach is not allowed"));
  EXPECT_TRUE(mentions(explain("--op bcast --bytes 8 --ranks 4 --nodes 2"), "inline: the ranks are on several nodes"));
  EXPECT_FALSE(mentions(explain("--op bcast --bytes 8 --ranks 4"), "gave way"));
}

TEST_F(Explain, GivesACallThatDoesNotBlockToOpenMpiOnlyIfRanksNeedNotAgree) {
  write_table("site.json", R"(
    {"op": "scatter", "bytes": {"max": "1K"}, "algorithm": "native"},
    {"op": "scatterv", "bytes": {"max": "1K"}, "algorithm": "native"},
    {"op": "scatterv", "algorithm": "cma"},
    {"op": "gather", "memory": "device", "algorithm": "native"},
    {"op": "gather", "algorithm": "cma"})");
  EXPECT_TRUE(wins(0, "--op scatter --bytes 8 -n 4 --form nonblocking --memory device"));
  EXPECT_FALSE(wins(0, "--op scatter --bytes 8 -n 4 --form nonblocking", {{"TRIMTAB_CHECK", "1"}}));
  EXPECT_TRUE(wins(1, "--op scatterv --bytes 8 -n 4"));
  EXPECT_TRUE(wins(2, "--op scatterv --bytes 8 -n 4 --form nonblocking"));
  EXPECT_TRUE(wins(4, "--op gather --bytes 8 -n 4 --form persistent --memory device"));
  EXPECT_TRUE(
      mentions(explain("--op scatterv --bytes 8 -n 4 --form nonblocking", {{"TRIMTAB_FORCE", "scatterv=native"}}),
               "algorithm  native"));
  EXPECT_TRUE(mentions(complaint_of("explain --op p2p --bytes 8 --form persistent"), "only to collectives"));
}

TEST_F(Explain, FallsBackWhereTheTableIsSilent) {
  const std::string output = explain("--op barrier --ranks 4");
  EXPECT_TRUE(mentions(output, "of the built-in table") || mentions(output, "the safe default")) << output;
}

TEST_F(Explain, HonoursTheRuntimesVariables) {
  constexpr std::string_view call = "--op bcast --bytes 1M --ranks 4";
  EXPECT_TRUE(
      mentions(output_of(fmt::format("explain {}", call), {{"TRIMTAB_TABLE", "site.json"}}), "rules[4] of site.json"));
  EXPECT_TRUE(wins(4, call, {{"TRIMTAB_TABLE", "absent.json"}, {"TRIMTAB_FORCE", "reduce=native"}}));
  EXPECT_TRUE(
      mentions(explain(call, {{"TRIMTAB_FORCE", "bcast=native"}}), "algorithm  native\nchosen by  TRIMTAB_FORCE"));
  EXPECT_TRUE(mentions(explain(call, {{"TRIMTAB_DISABLE", "1"}}), "chosen by  TRIMTAB_DISABLE"));
  EXPECT_TRUE(wins(5, call, {{"TRIMTAB_VIRTUAL_NODES", "2"}}));
}

TEST_F(Explain, KnowsThatARankToldToIgnoreItsGpuHasOnlyHostMemory) {
  const Environment without_gpu{{"TRIMTAB_GPU", "0"}, {"TRIMTAB_FORCE", "p2p=pipeline"}};
  for (const char* const call : {"--op p2p --bytes 1M", "--op put --bytes 8"}) {
    EXPECT_TRUE(mentions(explain(call, without_gpu), "algorithm  native\nchosen by  TRIMTAB_GPU=0"));
  }
  for (const std::string_view call : {"--op bcast -n 4 --memory device", "--op p2p --to pinned"}) {
    EXPECT_TRUE(mentions(complaint_of(fmt::format("explain --bytes 8 {}", call), without_gpu), "TRIMTAB_GPU=0"));
  }
}

TEST_F(Explain, GivesAMessageTheBuiltInProtocolOfItsRoute) {
  for (const auto& [call, protocol] : std::initializer_list<std::pair<std::string_view, std::string_view>>{
           {"256K --to pinned", "native"},
           {"262145 --to pinned", "native"},
           {"1M --peer remote", "native"},
           {"4096 --memory device", "eager"},
           {"4097 --memory device --peer gpu", "ipc_leader"},
           {"25K --memory device --peer gpu", "shared_pipeline"},
           {"524289 --memory device --peer gpu", "ipc_leader"},
           {"25K --memory device --peer gpu --gaps", "ipc_leader"},
           {"4097 --memory device --peer gpu --mps", "ipc_get"},
           {"4097 --memory device --peer node", "ipc_get"},
           {"64K --memory device --peer remote", "eager"},
           {"65537 --memory device --peer remote", "pipeline"},
           {"1M --memory device --to managed", "managed"},
           {"1M --memory device --to host", "shared_pipeline"}}) {
    EXPECT_THAT(explain(fmt::format("--op p2p --bytes {}", call)),
                testing::ContainsRegex(fmt::format("algorithm  {}[:\n]", protocol)));
  }
}

TEST_F(Explain, TellsThatASenderGoesByItsOwnKind) {
  write_table("site.json", R"(
    {"op": "p2p", "memory": "device", "to": "host", "algorithm": "pipeline"},
    {"op": "p2p", "memory": "device", "to": "device", "bytes": {"max": "32K"}, "algorithm": "eager_kernel"})");
  constexpr std::string_view route = "--op p2p --memory device --to host";
  EXPECT_TRUE(wins(1, fmt::format("{} --bytes 32K", route)));
  EXPECT_TRUE(wins(0, fmt::format("{} --bytes 32769", route)));
  EXPECT_TRUE(mentions(explain(fmt::format("{} --bytes 32K", route)), "goes by device to device memory, peer node"));
}

TEST_F(Explain, SelectsOneSidedCallsByTheOriginAndTheWindow) {
  write_table("site.json",
              R"({"op": "get", "memory": "host", "to": "device", "bytes": {"max": "1K"}, "algorithm": "staged"})");
  EXPECT_TRUE(wins(0, "--op get --memory host --to device --bytes 1K"));
  for (const char* call : {"get --memory host --to device --bytes 1025", "put --memory host --to device --bytes 1K",
                           "get --memory device --to host --bytes 1K"}) {
    EXPECT_FALSE(wins(0, fmt::format("--op {}", call))) << call;
  }
  EXPECT_TRUE(mentions(explain("--op accumulate --bytes 8 --memory device --to host"), "algorithm  native"));
  EXPECT_TRUE(
      mentions(complaint_of("explain --op put --bytes 8 --memory device --peer remote", {{"TRIMTAB_FORCE", "put=ipc"}}),
               "cannot run"));
}

TEST_F(Explain, TellsThatEachEndOfAnEnqueuedMessageGoesByItsOwnKind) {
  write_table("site.json", R"({"op": "enqueue_p2p", "to": "device", "peer": "node", "algorithm": "callback"},
                              {"op": "enqueue_coll", "ranks_per_node": 3, "algorithm": "callback"})");
  EXPECT_TRUE(wins(0, "--op enqueue_p2p --memory device --to managed --peer gpu --bytes 8"));
  EXPECT_FALSE(wins(0, "--op enqueue_p2p --memory host --to device --bytes 8"));
  EXPECT_TRUE(wins(1, "--op enqueue_coll --memory device --bytes 8 --ranks 3"));
}

TEST_F(Explain, ChoosesASharedMechanismAsForDeviceMemory) {
  write_table("site.json", R"({"op": "enqueue_coll", "memory": "host", "algorithm": "callback"},
                              {"op": "enqueue_coll", "memory": "device", "bytes": {"min": "1K"}, "algorithm": "ipc"},
                              {"op": "enqueue_coll", "algorithm": "flags"})");
  EXPECT_TRUE(wins(0, "--op enqueue_coll --ranks 2 --bytes 1023"));
  EXPECT_TRUE(wins(1, "--op enqueue_coll --ranks 2 --bytes 1K"));
  EXPECT_TRUE(wins(0, "--op enqueue_coll --ranks 2 --nodes 2 --bytes 1K"));
}

TEST_F(Explain, CarriesASmallMessageWhateverIsForced) {
  const Environment forced{{"TRIMTAB_FORCE", "p2p=cma"}};
  EXPECT_TRUE(mentions(explain("--op p2p --bytes 4096", forced), "algorithm  native"));
  EXPECT_TRUE(mentions(explain("--op p2p --bytes 4097", forced), "algorithm  cma\nchosen by  TRIMTAB_FORCE"));
  EXPECT_TRUE(mentions(complaint_of("explain --op p2p --bytes 4097 --to device", forced), "cma cannot run"));
}

TEST_F(Explain, HonoursTheVariablesOfMessages) {
  EXPECT_TRUE(mentions(explain("--op p2p --bytes 8K", {{"TRIMTAB_EAGER_BYTES", "4K"}}), "sender     announces"));
  EXPECT_TRUE(mentions(explain("--op p2p --bytes 1M --memory device --peer node", {{"TRIMTAB_IPC", "0"}}),
                       "algorithm  shared_pipeline"));
}

TEST_F(Explain, RefusesAMessageThatCannotExist) {
  EXPECT_TRUE(mentions(complaint_of("explain --op p2p --bytes 8 --peer gpu"), "needs managed or device memory"));
  EXPECT_TRUE(mentions(complaint_of("explain --op p2p --bytes 8 --peer remote --nodes 1"), "needs 2 nodes"));
  EXPECT_TRUE(mentions(complaint_of("explain --op p2p --bytes 8 --peer remot"), R"(did you mean "remote"?)"));
  EXPECT_TRUE(mentions(complaint_of("explain --op bcast --bytes 8 -n 2 --to host"), "only to --op p2p"));
  EXPECT_TRUE(mentions(complaint_of("explain --op bcast --bytes 8"), "as in --ranks 4"));
}

TEST_F(Explain, RefusesAForcedAlgorithmThatCannotRun) {
  EXPECT_TRUE(mentions(complaint_of("explain --op bcast --bytes 1M --ranks 4", {{"TRIMTAB_FORCE", "bcast=inline"}}),
                       "TRIMTAB_FORCE: inline cannot run this call"));
}

TEST_F(Explain, RefusesACallThatCannotExist) {
  EXPECT_TRUE(
      mentions(complaint_of("explain --op alreduce --bytes 8 --ranks 2"), R"(--op: unknown operation "alreduce")"));
  EXPECT_TRUE(mentions(complaint_of("explain --op bcast --ranks 2"), "bcast needs a size"));
  EXPECT_TRUE(mentions(complaint_of("explain --op bcast --bytes lots --ranks 2"), R"(--bytes: "lots" is not a size)"));
  EXPECT_TRUE(
      mentions(complaint_of("explain --op bcast --bytes 8 --ranks 2 --nodes 3"), "--nodes 3 is more than --ranks 2"));
  EXPECT_TRUE(mentions(complaint_of("explain --op bcast --bytes 8 --ranks 2 --mps"), "add --memory device"));
  EXPECT_TRUE(mentions(complaint_of("explain --op bcast --bytes 8 --ranks 2 --memory device --ranks-per-gpu 3"),
                       "more than the 2 ranks"));
}

}  // namespace
}  // namespace trimtab
