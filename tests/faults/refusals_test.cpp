// Each place at which the library asks for a resource is refused once, on one rank, in a job of its own.
#include <fmt/ranges.h>

#include <set>

#include "tests/faults/fault_point.hpp"
#include "tests/stress/random_job.hpp"
#include "tests/support/sampling.hpp"

namespace trimtab {
namespace {

constexpr int sample_size = 4;

struct Workload {
  std::string program;
  std::string arguments;
  Environment environment;
  int ranks;
};

// A resource and the innermost few of the library's own functions that ask for it, and the FAULT_PLACE for that.
using Places = std::map<std::string, std::string>;

bool mentions(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

// By the names that the linker knows, which begin with their namespace.
std::map<std::string_view, std::string> functions_at(const std::string& library_path,
                                                     const std::vector<std::string_view>& stacks) {
  std::map<std::string_view, std::string> functions;
  for (const std::string_view stack : stacks) {
    for (const std::string_view offset : split(stack.substr(stack.find(' ')), ' ')) functions[offset];
  }
  Process lookup{.command = {"addr2line", "-f", "-e", library_path}, .capture = true};
  for (const auto& [offset, unknown] : functions) lookup.command.emplace_back(offset);
  const ProcessResult found = run_process(lookup);
  const std::vector<std::string_view> lines = split(found.output, '\n');
  for (std::size_t line = 0; auto& [offset, function] : functions) function = lines.at(std::exchange(line, line + 2));
  return functions;
}

Places places_in(const std::string& listing, const std::string& library_path, std::size_t depth) {
  const std::vector<std::string_view> stacks = split(listing, '\n');
  const auto functions = functions_at(library_path, stacks);
  Places places;
  for (const std::string_view stack : stacks) {
    const std::vector<std::string_view> words = split(stack, ' ');
    std::vector<std::string_view> own;
    bool is_the_tests = false;
    for (const std::string_view offset : std::span{words}.subspan(1)) {
      const std::string_view name = functions.at(offset);
      const std::string_view scope = name.substr(0, 28);
      if (mentions(scope, {"10simulation", "8scenario"})) {
        // The stack begins with the fault point, which for the GPU lies within the tests' driver.
        is_the_tests = !own.empty() || !(stack.starts_with("gpu_") || mentions(name, {"is_refused"}));
        if (is_the_tests) break;
      } else if (own.size() < depth && mentions(scope.substr(0, 13), {"N7trimtab", "NK7trimtab", "MPI"})) {
        own.push_back(offset);
      }
    }
    if (is_the_tests || own.empty()) continue;
    // Every `new` fails alike, so a few will do.
    const std::string key = fmt::format("{} {}", words[0], fmt::join(own, " "));
    if (key.starts_with("_Znwm") && std::hash<std::string>{}(key) % 300 != 0) continue;
    places.emplace(key, std::string{stack.begin(), own.back().end()});
  }
  return places;
}

// The job is right, or an error handler or the library ends it, and a message gives the cause.
bool ends_well(const JobResult& job) {
  if (job.timed_out || mentions(job.errors, {"FAILED", "TIMED OUT", "internal error"})) return false;
  if (job.succeeded()) return true;
  return !job.messages.empty() && mentions(job.errors, {"ENDED", "so the job ends", "cannot start", "cannot read"}) &&
         !mentions(job.errors, {"CRASHED", "exited on signal"});
}

class Refusals : public GpuScenarioJobs {
 protected:
  void refuse_in(const Workload& work, int rank) {
    const std::string library_path = is_real() ? folder + "libtrimtab_shimmed.so" : simulated_library;
    const std::string arguments = work.arguments + " errors=fatal seconds=15" + (is_real() ? " gpu_first=1" : "");
    const auto with = [&](const char* variable, const std::string& value) {
      Environment environment = work.environment;
      environment.insert({{"LD_PRELOAD", library_path}, {"FAULT_RANK", std::to_string(rank)}, {variable, value}});
      return environment;
    };
    play(work.program, arguments, with("FAULT_LIST", scratch_ / "places"), work.ranks);
    std::vector<std::string> untried;
    // On the real GPU, only its own calls are new, and not the ways to them.
    const std::string listing = read_file(scratch_ / "places", 64 * mebibyte);
    for (const auto& [key, place] : places_in(listing, library_path, is_real() ? 2 : 4)) {
      if (is_real() && !place.starts_with("gpu_")) continue;
      if (is_own_case(key) && keys_.insert(key).second) untried.push_back(place);
    }
    Dice{shuffling_seed()}.shuffle(untried);
    for (const std::string& place : untried) {
      if (!is_long_run() && refusals_ == sample_size) break;
      const JobResult job = play(work.program, arguments, with("FAULT_PLACE", place), work.ranks, ends_well);
      if (!mentions(job.errors, {scenario::refusal_mark})) continue;  // timing took the job another way
      ++refusals_;
      ++outcomes_[fmt::format("{} {}", split(place, ' ')[0], job.succeeded() ? "got round" : "reported")];
    }
  }

  void TearDown() override {
    for (const auto& [outcome, count] : outcomes_) fmt::print("{:5} {}\n", count, outcome);
    EXPECT_TRUE(IsSkipped() || refusals_ >= (is_long_run() ? 1 : sample_size));
  }

 private:
  ScratchDirectory scratch_;
  ScopedVariable prompt_end_{"OMPI_MCA_odls_base_sigkill_timeout", "0"};
  std::set<std::string> keys_;
  int refusals_ = 0;
  std::map<std::string, int> outcomes_;
};

TEST_P(Refusals, AreGotRoundOrReportedInRandomPrograms) {
  for (int number = 0; number < (is_long_run() ? 10 : 1); ++number) {
    const RandomJob job{number, 150};
    refuse_in({folder + (is_real() ? "cuda_" : "") + "message_scenarios", job.arguments, job.environment, job.ranks},
              number % job.ranks);
  }
}

TEST_P(Refusals, AreGotRoundOrReportedOnStreams) {
  if (!is_long_run()) GTEST_SKIP() << "skipped: scripts/test-long.sh runs it";
  for (const char* const table : {"mapping.json", "calling_back.json"}) {
    refuse_in({fmt::format(TRIMTAB_BINARY_DIR "/tests/streams/{}stream_scenarios", is_real() ? "cuda_" : ""),
               "each_replay_moves_fresh_data derived_types_differ_between_the_ends the_class_enqueues_typed_calls "
               "every_collective_is_enqueued_and_replayed ops=allreduce,alltoallv sizes=700 ahead=6 assert=1",
               {{"TRIMTAB_TABLE", TRIMTAB_SOURCE_DIR "/tests/streams/" + std::string{table}}},
               2},
              1);
  }
}

INSTANTIATE_TEST_SUITE_P(, Refusals, testing::Values(GpuKind::simulated, GpuKind::cuda), gpu_kind_name);

}  // namespace
}  // namespace trimtab
