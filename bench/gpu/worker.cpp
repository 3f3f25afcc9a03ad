// The program that `trimtab bench gpu` starts, with a Survey as its argument. It prints the report, and exits as the
// trimtab command does.
#include <benchmark/benchmark.h>
#include <fmt/ranges.h>
#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <set>

#include "bench/gpu/cases.hpp"
#include "bench/gpu/survey.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "memory/host_copy.hpp"

namespace trimtab::gpu_bench {
namespace {

constexpr int samples_per_cell = 7;  // a 95% interval takes at least six

template <typename Action>
double seconds_for(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();
}

double time_one_call(const Rig& rig, const Trial& trial) {
  trial.before_call();
  rig.wait();
  return seconds_for([&] {
    trial.call();
    if (trial.queues) rig.wait();
  });
}

class SampleCollector final : public benchmark::BenchmarkReporter {
 public:
  explicit SampleCollector(Timing& timing) : timing_{timing} {}

  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type != Run::RT_Iteration) continue;
      timing_.samples_us.push_back(run.GetAdjustedRealTime());
      timing_.calls += static_cast<std::size_t>(run.iterations);
    }
  }

 private:
  Timing& timing_;
};

// Google Benchmark would count only the timed part against its budget, and before_call can take far longer.
void sample(const Rig& rig, const Trial& trial, double seconds, Timing& timing) {
  time_one_call(rig, trial);
  const auto round = [&] { return seconds_for([&] { time_one_call(rig, trial); }); };
  const double calls = std::max(1.0, seconds / samples_per_cell / std::max(round(), round()));

  std::exception_ptr failure;  // the library need not be built to let exceptions through
  const auto repeat = [&](benchmark::State& state) {
    while (state.KeepRunning()) {
      try {
        if (!failure) state.SetIterationTime(time_one_call(rig, trial));
      } catch (...) {
        failure = std::current_exception();
      }
    }
  };
  benchmark::RegisterBenchmark(timing.candidate.c_str(), repeat)
      ->UseManualTime()
      ->Unit(benchmark::kMicrosecond)
      ->Iterations(static_cast<std::int64_t>(calls))
      ->Repetitions(samples_per_cell)
      ->ReportAggregatesOnly(false);
  SampleCollector collector{timing};
  benchmark::RunSpecifiedBenchmarks(&collector);
  benchmark::ClearRegisteredBenchmarks();
  if (failure) std::rethrow_exception(failure);
  if (timing.samples_us.empty()) {
    throw Error{Fault::bad_input, "Google Benchmark ran nothing; unset the BENCHMARK_* variables"};
  }
}

Finding measure(Rig& rig, const Case& what, std::size_t bytes, double seconds) {
  Finding finding{what.op, what.memory, bytes, what.has_rate, {what.name}};
  try {
    const Trial trial = what.set_up(rig, bytes);
    sample(rig, trial, seconds, finding.timing);
    if (const Verdict verdict = trial.check(); verdict.right) {
      finding.ratio = verdict.ratio;
    } else {
      finding.timing = {what.name, Status::wrong, "the data differs from what the host computes"};
      notify(fmt::format("wrong result from {} {} on {} bytes", what.op, what.name, format_bytes(bytes)));
    }
  } catch (const Error& error) {
    if (error.fault() != Fault::cannot_run) {
      throw Error{error.fault(), "{} {} on {} bytes: {}", what.op, what.name, format_bytes(bytes), error.what()};
    }
    finding.timing = {what.name, Status::skipped, error.what()};
  }
  rig.release_all();
  return finding;
}

std::vector<Case> chosen_cases(const Survey& survey, Partner& partner) {
  std::vector<Case> cases = movement_cases(partner);
  std::ranges::move(kernel_cases(), std::back_inserter(cases));
  std::erase_if(cases, [&](const Case& one) { return std::ranges::count(survey.ops, one.op) == 0; });
  std::set<std::string_view> kinds;
  for (const Case& one : cases) kinds.insert(name(one.memory));
  std::erase_if(cases, [&](const Case& one) { return std::ranges::count(survey.memory, one.memory) == 0; });
  if (cases.empty()) {
    throw Error{Fault::bad_input, "--memory: no case of {} uses that memory; use {}", fmt::join(survey.ops, " or "),
                fmt::join(kinds, " or ")};
  }
  return cases;
}

std::set<std::size_t> sizes_for(const Case& what, const Survey& survey) {
  if (!what.sized) return {what.unit_bytes};
  std::set<std::size_t> sizes;
  for (const std::size_t bytes : survey.sizes) sizes.insert(round_up(bytes, what.unit_bytes));
  return sizes;
}

Device& first_gpu(Driver* driver) {
  try {
    if (driver != nullptr) return driver->start(0);
    throw Error{Fault::environment, "this build has no CUDA support, or the machine has no CUDA driver"};
  } catch (const Error& error) {
    throw Error{Fault::cannot_run, "no GPU is usable: {}", error.what()};
  }
}

// Returns whether every result is right.
bool conduct(const Survey& survey) {
  Partner partner;
  const std::vector<Case> cases = chosen_cases(survey, partner);
  const std::unique_ptr<Driver> driver = load_driver();
  Device& device = first_gpu(driver.get());
  Rig rig{*driver, device};
  std::vector<Finding> findings;
  for (const Case& what : cases) {
    for (const std::size_t bytes : sizes_for(what, survey)) {
      findings.push_back(measure(rig, what, bytes, survey.seconds_per_cell));
    }
  }
  fmt::print("{}", report(survey, findings));
  return std::ranges::none_of(findings, [](const Finding& one) { return one.timing.status == Status::wrong; });
}

}  // namespace
}  // namespace trimtab::gpu_bench

int main(int argc, char** argv) {
  using namespace trimtab;
  // Faulting in fresh pages for each cell's large vectors would take longer than measuring.
  ::mallopt(M_MMAP_MAX, 0);
  ::mallopt(M_TRIM_THRESHOLD, -1);
  try {
    const gpu_bench::Survey survey = gpu_bench::parse_survey(argc == 2 ? argv[1] : "");
    argc = 1;
    benchmark::Initialize(&argc, argv);
    return gpu_bench::conduct(survey) ? 0 : 1;
  } catch (const Error& error) {
    notify(error.what());
    return error.fault() == Fault::environment ? 1 : 2;
  } catch (const std::exception& error) {
    notify(error.what());
    return 1;
  }
}
