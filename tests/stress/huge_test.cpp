// Every entry of the registry on more than 2 GiB, but for those of other libraries. It takes 20 GiB of memory.
#include <set>

#include "coll/entry.hpp"
#include "coll/registry.hpp"
#include "table/table.hpp"
#include "tests/messages/scenario_jobs.hpp"
#include "tests/support/sampling.hpp"

namespace trimtab {
namespace {

// The others are for short calls, other reductions, or messages and puts that are not between GPUs of one node.
bool can_serve(const AlgorithmInfo& info) {
  const std::set<std::string_view> unfit =
      is_collective(info.op)
          ? std::set<std::string_view>{"inline", "native_exact"}
          : std::set<std::string_view>{"cma", "compressed", "eager", "eager_kernel", "managed", "native"};
  return !unfit.contains(info.name);
}

class PastTwoGibibytes : public GpuScenarioJobs {
 protected:
  void SetUp() override {
    if (!is_long_run()) GTEST_SKIP() << "skipped: scripts/test-long.sh runs it";
    GpuScenarioJobs::SetUp();
  }

  // An entry that cannot serve gives way, as in any table. The statistics say what ran.
  void prefer(std::size_t algorithm, const std::string& scenario, bool on_gpu) {
    const AlgorithmInfo& info = catalogue()[algorithm];
    const std::string row = fmt::format("{} {} ", name(info.op), info.name);
    if (!is_own_case(row)) return;
    const Table table{.rules = {{.op = info.op, .choice = standard_choice(catalogue(), algorithm)}}};
    const bool has_phases = is_collective(info.op) && entry(algorithm).substrate == Substrate::phases;
    const Environment environment{{"TRIMTAB_TABLE", scratch_.write("table.json", format_table(table, catalogue()))},
                                  {"TRIMTAB_VIRTUAL_NODES", has_phases ? "2" : "1"}};
    const std::string arguments =
        fmt::format("{} ops={} memory={} seconds=100", scenario, name(info.op), on_gpu ? "device" : "host");
    const JobResult job = pass(arguments, environment, has_phases ? 3 : 2);
    const auto next = job.calls.lower_bound(row);
    EXPECT_EQ(next != job.calls.end() && next->first.starts_with(row), can_serve(info)) << row;
  }
};

TEST_P(PastTwoGibibytes, EveryCollectiveIsRight) {
  for (std::size_t algorithm = 0; algorithm < catalogue().size(); ++algorithm) {
    const Operation op = catalogue()[algorithm].op;
    const Substrate substrate = entry(algorithm).substrate;
    if (!is_collective(op) || op == Operation::barrier || substrate == Substrate::nccl ||
        substrate == Substrate::offload)
      continue;
    if (catalogue()[algorithm].name == "aggregated") continue;  // its leaders would hold several times that memory
    if (substrate == Substrate::gpu || !is_real()) prefer(algorithm, "huge_collectives", substrate == Substrate::gpu);
  }
}

TEST_P(PastTwoGibibytes, EveryMessageAndPutArrives) {
  for (std::size_t algorithm = 0; algorithm < catalogue().size(); ++algorithm) {
    const Operation op = catalogue()[algorithm].op;
    if (op == Operation::p2p) prefer(algorithm, "a_huge_message", true);
    if (op == Operation::put) prefer(algorithm, "a_huge_put", true);
  }
  if (!is_own_case("across nodes")) return;
  pass("huge_collectives ops=allreduce,alltoallv memory=device seconds=100", {{"TRIMTAB_VIRTUAL_NODES", "2"}});
}

INSTANTIATE_TEST_SUITE_P(, PastTwoGibibytes, testing::Values(GpuKind::simulated, GpuKind::cuda), gpu_kind_name);

}  // namespace
}  // namespace trimtab
