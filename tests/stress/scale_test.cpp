#include "core/text.hpp"
#include "tests/messages/scenario_jobs.hpp"

namespace trimtab {
namespace {

using AtScale = ScenarioJobs;

TEST_F(AtScale, ManyCommunicatorsAndCallsAreRightAndLeaveMemoryFlat) { simulate("scale"); }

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
