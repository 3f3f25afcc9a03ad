#include <algorithm>
#include <cstdlib>
#include <memory>

#include "bench/gpu/survey.hpp"
#include "cli/measuring.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "topology/machine.hpp"
#include "tuner/launch.hpp"

namespace trimtab {
namespace {

struct GpuArguments {
  std::vector<std::string> ops{"all"};
  std::vector<std::string> memory{"all"};
  std::vector<std::string> sizes{"4K", "1M", "64M"};
  std::string time = "50ms";
  std::string format = "table";
  std::string output;
  // The other benchmarks take these, so they get a reason rather than "unknown option".
  std::string ranks;
  std::string algorithms;
  std::string table;
};

void refuse_if_given(const std::string& value, std::string_view option, std::string_view reason) {
  if (!value.empty()) throw Error{Fault::bad_input, "{} does not apply to `bench gpu`, which {}", option, reason};
}

std::vector<std::string> parse_gpu_ops(const std::vector<std::string>& words) {
  std::vector<std::string> ops;
  for (const std::string& word : words) {
    if (lower_case(trim(word)) == "all") {
      ops.insert(ops.end(), gpu_bench::operations.begin(), gpu_bench::operations.end());
    } else {
      ops.emplace_back(gpu_bench::operations.at(find_name(word, gpu_bench::operations, "GPU operation")));
    }
  }
  return ops;
}

std::filesystem::path gpu_worker_program() {
  const char* const chosen = std::getenv("TRIMTAB_GPU_WORKER");
  return chosen != nullptr && *chosen != 0 ? require_program(chosen) : product_file("libexec/trimtab/gpu_worker");
}

int bench_gpu(const GpuArguments& arguments) {
  refuse_if_given(arguments.ranks, "--ranks", "starts no MPI job; leave it out");
  refuse_if_given(arguments.algorithms, "--algorithms", "runs no algorithm; choose its cases with --ops");
  refuse_if_given(arguments.table, "--table", "selects no algorithm; leave it out");
  const std::size_t format =
      for_option("--format", [&] { return find_name(arguments.format, gpu_bench::formats, "format"); });
  const gpu_bench::Survey survey{.ops = for_option("--ops", [&] { return parse_gpu_ops(arguments.ops); }),
                                 .memory = parse_memory_option(arguments.memory),
                                 .sizes = parse_sizes_option(arguments.sizes),
                                 .seconds_per_cell = parse_duration_option("--time", arguments.time),
                                 .format = std::string{gpu_bench::formats.at(format)},
                                 .provenance = stamped({describe_machine(), {{"trimtab", TRIMTAB_VERSION}}})};
  if (!arguments.output.empty()) check_writable(arguments.output);

  const ProcessResult result =
      run_process({.command = {gpu_worker_program(), gpu_bench::format_survey(survey)}, .capture = true});
  fmt::print(stderr, "{}", result.errors);
  if (result.status > exit_bad_input) {
    throw Error{Fault::environment, "the GPU benchmark's worker ended with status {}", result.status};
  }
  if (arguments.output.empty()) {
    fmt::print("{}", result.output);
  } else if (!result.output.empty()) {
    write_file(arguments.output, result.output);
  }
  return result.status;
}

}  // namespace

Command bench_gpu_command() {
  const auto arguments = std::make_shared<GpuArguments>();
  constexpr std::string_view refused = "Does not apply to this benchmark";
  return {.name = "gpu",
          .summary = "Check and time one GPU's copies, IPC, launches, migration and kernels",
          .examples = {"trimtab bench gpu", "trimtab bench gpu --ops codec --sizes 64M",
                       "trimtab bench gpu --ops copy --memory pinned --sizes 4K:16M --format csv -o copies.csv"},
          .options = {{"--ops", "OP,..", &arguments->ops, "copy, ipc, launch, migrate, pack, reduce, codec or all"},
                      {"--memory", "KIND,..", &arguments->memory,
                       "Only the cases on host, pinned, managed or device memory"},
                      {"--sizes", "SIZE,..", &arguments->sizes, "Bytes; FIRST:LAST doubles from one to the other"},
                      {"--time", "TIME", &arguments->time, "Time to sample each case and size"},
                      {"--format", "FORMAT", &arguments->format, "table, osu, csv or json"},
                      {"-o,--output", "FILE", &arguments->output, "Write here, not to standard output"},
                      {"-n,--ranks", "RANKS", &arguments->ranks, refused},
                      {"--algorithms", "NAME,..", &arguments->algorithms, refused},
                      {"--table", "TABLE", &arguments->table, refused}},
          .run = [arguments] { return bench_gpu(*arguments); }};
}

}  // namespace trimtab
