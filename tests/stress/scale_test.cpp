#include "core/text.hpp"
#include "tests/messages/scenario_jobs.hpp"

namespace trimtab {
namespace {

using AtScale = ScenarioJobs;

#ifdef __SANITIZE_ADDRESS__
constexpr std::string_view at_scale = "scale seconds=100";  // its build is not optimised
#else
constexpr std::string_view at_scale = "scale";
#endif

TEST_F(AtScale, ManyCommunicatorsAndCallsAreRightAndLeaveMemoryFlat) { simulate(at_scale); }

TEST_F(AtScale, MemoryStaysFlatWhenCallsEndOnAnotherThread) { simulate("scale_with_threads threads=multiple"); }

// Two ranks a node, each with its part of the segments for collectives and for messages.
TEST_F(AtScale, SharedMemoryDoesNotGrowWithTheNodes) {
  for (const int nodes : {1, 3}) {
    const JobResult result =
        simulate("shared_memory_is_printed", {{"TRIMTAB_VIRTUAL_NODES", std::to_string(nodes)}}, 2 * nodes);
    EXPECT_THAT(result.output, testing::HasSubstr(fmt::format("{} bytes are shared", 2 * (8 + 16) * mebibyte)));
  }
}

}  // namespace
}  // namespace trimtab
