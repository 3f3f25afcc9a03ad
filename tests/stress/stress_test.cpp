#include "tests/stress/random_job.hpp"

namespace trimtab {
namespace {

// Open MPI has leaks of its own, so only the library's blocks and datatypes count. An address in a component that has
// been unloaded may be put down to the library, but not to one of its functions.
//
// Open MPI keeps a datatype for good if one thread completes its non-blocking collective while another is still
// starting that: about 3 times in a million, also without trimtab. What the library has attached to the datatype stays
// with it.
std::vector<std::string_view> leaks_in(std::string_view report, bool has_threads) {
  const testing::Matcher<std::string_view> counts =
      testing::ContainsRegex("^#1 0x\\w+ in .*(libtrimtab|trimtab::|ompi_datatype_create)|^LEAKED");
  constexpr int most_attached_blocks = 8;
  std::vector<std::string_view> leaks;
  std::string_view heading;
  int datatypes = 0;
  int blocks = 0;
  bool could_be_that = has_threads;
  for (const std::string_view line : split(report, '\n')) {
    if (line.ends_with("allocated from:")) heading = line;
    if (!counts.Matches(line)) continue;
    leaks.push_back(line);
    could_be_that &= line.starts_with("#1") && heading.starts_with("Indirect");
    if (!could_be_that) continue;
    const int objects = std::stoi(std::string{heading.substr(heading.find(" in ") + 4)});
    (line.find("ompi_datatype_create") != std::string_view::npos ? datatypes : blocks) += objects;
  }
  if (!could_be_that || datatypes != 1 || blocks > most_attached_blocks) return leaks;
  std::puts("one lost datatype is put down to Open MPI's threads");
  return {};
}

TEST(LeakReports, ForgiveOnlyOneDatatypeOfAJobWithThreads) {
  const auto leak = [](const char* kind, int objects, const char* place) {
    return fmt::format("{} leak of 8 byte(s) in {} object(s) allocated from:\n    #1 0x10 in {}\n", kind, objects,
                       place);
  };
  const std::string attached = leak("Indirect", 2, "trimtab::flatten");
  const std::string lost = leak("Indirect", 1, "ompi_datatype_create") + attached;
  EXPECT_EQ(leaks_in(lost, true).size(), 0U);
  EXPECT_EQ(leaks_in(lost, false).size(), 2U);
  EXPECT_EQ(leaks_in(attached, true).size(), 1U);
  EXPECT_EQ(leaks_in(lost + leak("Indirect", 100, "trimtab::Group"), true).size(), 3U);
  EXPECT_EQ(leaks_in(lost + lost, true).size(), 4U);
  EXPECT_EQ(leaks_in(lost + leak("Direct", 1, "trimtab::flatten"), true).size(), 3U);
  EXPECT_EQ(leaks_in(leak("Indirect", 2, "ompi_datatype_create"), true).size(), 1U);
}

// In a long run, under LeakSanitizer. On the real GPU, what the library keeps of the driver's is counted instead.
template <typename Play>
void expect_no_leak(const std::string& preloaded, const RandomJob& job, const Play& play) {
  Environment environment = job.environment;
  const bool is_sanitized = is_long_run() && !environment.contains("COUNT_GPU_LEAKS");
  environment.emplace("LD_PRELOAD", (is_sanitized ? "liblsan.so.0:" : "") + preloaded);
  environment.emplace("LSAN_OPTIONS", "exitcode=0");
  const JobResult result = play(environment);
  EXPECT_EQ(result.errors.find("SUMMARY: LeakSanitizer") != std::string::npos, is_sanitized) << result.errors;
  EXPECT_THAT(leaks_in(result.errors, job.has_threads), testing::IsEmpty()) << result.errors;
}

using StressOnHost = ScenarioJobs;

TEST_F(StressOnHost, RandomProgramsAreRight) {
  for (const int number : {0, 1}) {
    RandomJob job{number};
    job.environment.emplace("TRIMTAB_GPU", "0");
    expect_no_leak(built_library, job, [&](const Environment& environment) {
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
    expect_no_leak(is_real() ? folder + "libtrimtab_shimmed.so" : simulated_library, job,
                   [&](const Environment& environment) {
                     return pass(job.arguments + (is_real() ? " gpu_first=1" : ""), environment, job.ranks);
                   });
  }
}

INSTANTIATE_TEST_SUITE_P(, StressOnGpu, testing::Values(GpuKind::simulated, GpuKind::cuda), gpu_kind_name);

}  // namespace
}  // namespace trimtab
