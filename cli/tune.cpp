#include "tuner/tune.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "cli/measuring.hpp"
#include "coll/registry.hpp"
#include "core/files.hpp"
#include "topology/machine.hpp"
#include "tuner/workers.hpp"

namespace trimtab {
namespace {

struct TuneArguments {
  std::vector<std::string> ranks;
  std::vector<std::string> nodes{"1"};
  std::vector<std::string> ops{"all"};
  std::vector<std::string> memory;
  std::vector<std::string> sizes;
  std::string budget = "60s";
  std::string output;
  std::string launcher;
};

void choose_ranks(Scope& scope, const std::vector<std::string>& words) {
  if (words.empty()) {
    scope.host_ranks = ranks_suited_to(usable_cores());
    const int gpus = static_cast<int>(std::strtol(describe_machine()["gpus"].c_str(), nullptr, 10));
    scope.gpu_ranks = {gpus > 1 ? gpus : scope.host_ranks.front()};
    return;
  }
  scope.host_ranks = scope.gpu_ranks = parse_counts_option("--ranks", words);
  if (scope.host_ranks.front() == 1) {
    throw Error{Fault::bad_input,
                "--ranks: one rank has nobody to talk to, so there is nothing to tune; use 2 or more"};
  }
}

Scope scope_of(const TuneArguments& arguments) {
  check_nodes_option(arguments.nodes);
  check_worker_settings();
  Scope scope{.ops = parse_ops_option(arguments.ops),
              .gpu_is_optional = arguments.memory.empty(),
              .budget_seconds = parse_duration_option("--budget", arguments.budget)};
  choose_ranks(scope, arguments.ranks);
  scope.memory = parse_memory_option(
      arguments.memory.empty() ? std::vector<std::string>{gpu_is_visible() ? "all" : "host"} : arguments.memory);
  if (!arguments.sizes.empty()) scope.sizes = parse_sizes_option(arguments.sizes);
  return scope;
}

Tuning tune_with_progress(const Scope& scope, const StartSession& start) {
  Progress progress;
  return tune(scope, {catalogue(), start, steady_seconds, std::bind_front(&Progress::show, &progress)});
}

int tune_this_node(const TuneArguments& arguments) {
  const double start = steady_seconds();
  const Scope scope = scope_of(arguments);
  check_writable(arguments.output);
  const StartSession sessions = worker_sessions(arguments.launcher);
  if (const int cores = usable_cores(); scope.host_ranks.back() > cores) {
    notify(fmt::format("{} ranks will share {} cores here; their rules suit only jobs that do the same",
                       scope.host_ranks.back(), cores));
  }

  Tuning tuning = tune_with_progress(scope, sessions);
  tuning.table.provenance = stamped(tuning.table.provenance);
  write_file(arguments.output, format_table(tuning.table, catalogue()));

  for (const std::string& note : tuning.notes) notify(note);
  const std::size_t rules = tuning.table.rules.size();
  fmt::print("{}Wrote {} in {:.0f}s, with {} rule{} that beat the built-in default.\n", format_gains(tuning.gains),
             arguments.output, steady_seconds() - start, rules, rules == 1 ? "" : "s");
  return exit_success;
}

}  // namespace

Command tune_command() {
  const auto arguments = std::make_shared<TuneArguments>();
  return {
      .name = "tune",
      .summary = "Find the fastest algorithms on this node, and write them to a table",
      .examples = {"trimtab tune -o site.json", "trimtab tune --ranks 4,16 --memory host --budget 90s -o host.json",
                   "trimtab tune --ranks 4 --memory device --ops allreduce --budget 30s -o device.json"},
      .options = {{"--ranks", "RANKS,..", &arguments->ranks, "Rank counts; if not given, the cores and their quarters"},
                  {"--nodes", "1", &arguments->nodes, "Nodes; only 1 is supported"},
                  {"--ops", "OP,..", &arguments->ops, "Operations"},
                  {"--memory", "KIND,..", &arguments->memory,
                   "host, pinned, managed, device or all; if not given, every kind that is usable"},
                  {"--sizes", "SIZE,..", &arguments->sizes,
                   "Bytes, as in FIRST:LAST; if not given, from 8 to buffers of 16M, or 64M on the GPU"},
                  {"--budget", "TIME", &arguments->budget, "Time to take, launches included"},
                  {"-o,--output", "TABLE", &arguments->output, "The table to write", true},
                  launcher_option(arguments->launcher)},
      .run = [arguments] { return tune_this_node(*arguments); }};
}

}  // namespace trimtab
