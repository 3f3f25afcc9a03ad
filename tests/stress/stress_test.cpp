#include "tests/stress/random_job.hpp"

namespace trimtab {
namespace {

// In a long run, under LeakSanitizer. Open MPI has leaks of its own, so only the library's blocks and datatypes count.
// An address in a component that has been unloaded may be put down to the library, but not to one of its functions.
// On the real GPU, what the library keeps of the driver's is counted instead.
template <typename Play>
void expect_no_leak(const std::string& preloaded, Environment environment, const Play& play) {
  const bool is_sanitized = is_long_run() && !environment.contains("COUNT_GPU_LEAKS");
  environment.emplace("LD_PRELOAD", (is_sanitized ? "liblsan.so.0:" : "") + preloaded);
  environment.emplace("LSAN_OPTIONS", "exitcode=0");
  const JobResult result = play(environment);
  EXPECT_EQ(result.errors.find("SUMMARY: LeakSanitizer") != std::string::npos, is_sanitized) << result.errors;
  for (const std::string_view line : split(result.errors, '\n')) {
    EXPECT_THAT(
        line,
        testing::Not(testing::ContainsRegex("^#1 0x\\w+ in .*(libtrimtab|trimtab::|ompi_datatype_create)|^LEAKED")));
  }
}

using StressOnHost = ScenarioJobs;

TEST_F(StressOnHost, RandomProgramsAreRight) {
  for (const int number : {0, 1}) {
    RandomJob job{number};
    job.environment.emplace("TRIMTAB_GPU", "0");
    expect_no_leak(built_library, job.environment, [&](const Environment& environment) {
      return play(folder + "message_scenarios", job.arguments, environment, job.ranks);
    });
  }
}

TEST_F(StressOnHost, ARankWithoutAGpuJoinsThoseThatHaveOne) {
  RandomJob job{4, 500};
  job.environment.emplace("RANK_WITHOUT_GPU", "1");
  simulate(job.arguments, job.environment, job.ranks);
}

using StressOnGpu = GpuScenarioJobs;

TEST_P(StressOnGpu, RandomProgramsAreRight) {
  for (const int number : {2, 3}) {
    RandomJob job{number};
    if (is_real()) job.environment.emplace("COUNT_GPU_LEAKS", "1");
    expect_no_leak(is_real() ? folder + "libtrimtab_shimmed.so" : simulated_library, job.environment,
                   [&](const Environment& environment) {
                     return pass(job.arguments + (is_real() ? " gpu_first=1" : ""), environment, job.ranks);
                   });
  }
}

INSTANTIATE_TEST_SUITE_P(, StressOnGpu, testing::Values(GpuKind::simulated, GpuKind::cuda), gpu_kind_name);

}  // namespace
}  // namespace trimtab
