#include "tuner/tune.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "cli/measuring.hpp"
#include "coll/policy.hpp"
#include "coll/registry.hpp"
#include "core/files.hpp"
#include "core/settings.hpp"
#include "core/text.hpp"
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
    if (scope.ops == std::vector{Operation::p2p})
      scope.host_ranks = scope.gpu_ranks = {usual_message_ranks(scope.nodes)};
    return;
  }
  scope.host_ranks = scope.gpu_ranks = parse_counts_option("--ranks", words);
  if (scope.host_ranks.front() == 1) {
    throw Error{Fault::bad_input,
                "--ranks: one rank has nobody to talk to, so there is nothing to tune; use 2 or more"};
  }
  if (scope.gpu_ranks.back() < scope.nodes) throw Error{Fault::bad_input, "--ranks: give each of the --nodes a rank"};
}

Scope scope_of(const TuneArguments& arguments) {
  Scope scope{.ops = parse_ops_option(arguments.ops),
              .gpu_is_optional = arguments.memory.empty(),
              .budget_seconds = parse_duration_option("--budget", arguments.budget)};
  const bool names_p2p = scope.ops.back() == Operation::p2p;
  scope.nodes = nodes_to_measure(arguments.nodes, scope.ops.front() != Operation::p2p);
  choose_ranks(scope, arguments.ranks);
  scope.memory = parse_memory_option(arguments.memory.empty()
                                         ? std::vector<std::string>{names_p2p || gpu_is_visible() ? "all" : "host"}
                                         : arguments.memory);
  const bool wants_all =
      std::ranges::any_of(arguments.ops, [](const std::string& word) { return lower_case(trim(word)) == "all"; });
  if (wants_all && !names_p2p && scope.memory.back() != MemoryKind::host) scope.ops.push_back(Operation::p2p);
  if (!arguments.sizes.empty()) scope.sizes = parse_sizes_option(arguments.sizes);
  return scope;
}

bool is_carried_by_default(const Cell& cell) {
  static const Plan plan{Policy{}, Shape{}};
  const Problem problem{.op = cell.op, .bytes = cell.bytes, .memory = cell.memory, .peer = cell.peer};
  return plan.carrier({.problem = senders_guess(problem),
                       .eager_limit_bytes = settings_from_environment().eager_bytes}) != nullptr;
}

Tuning tune_with_progress(const Scope& scope, const StartSession& start) {
  Progress progress;
  return tune(scope,
              {catalogue(), start, steady_seconds, std::bind_front(&Progress::show, &progress), is_carried_by_default});
}

int tune_this_node(const TuneArguments& arguments) {
  const double start = steady_seconds();
  const Scope scope = scope_of(arguments);
  check_writable(arguments.output);
  const StartSession sessions = worker_sessions(arguments.launcher);
  if (const int cores = usable_cores(); scope.host_ranks.back() > cores * scope.nodes) {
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
                   "trimtab tune --ranks 4 --memory device --ops allreduce --budget 30s -o device.json",
                   "trimtab tune --ops p2p --nodes 2 -o messages.json"},
      .options = {{"--ranks", "RANKS,..", &arguments->ranks, "Rank counts; if not given, the cores and their quarters"},
                  {"--nodes", "N", &arguments->nodes, "Nodes; more than 1 only with --ops p2p"},
                  {"--ops", "OP,..", &arguments->ops, "Collectives, and p2p"},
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
