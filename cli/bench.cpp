#include <algorithm>
#include <array>
#include <memory>

#include "bench/coll/suite.hpp"
#include "cli/measuring.hpp"
#include "cli/selection.hpp"
#include "coll/registry.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "topology/machine.hpp"
#include "tuner/workers.hpp"

namespace trimtab {
namespace {

struct CollArguments {
  int ranks = 0;
  std::vector<std::string> nodes{"1"};
  std::vector<std::string> ops{"all"};
  std::vector<std::string> memory{"host"};
  std::vector<std::string> sizes{"8:1M"};
  std::vector<std::string> algorithms{"all"};
  bool sweep = false;
  std::string table;
  bool no_rewrite = false;
  std::string time = "200ms";
  std::string max_memory = "512M";
  std::string format = "table";
  std::string output;
  std::string launcher;
};

auto parse_format_option(std::string_view text) {
  constexpr std::array<std::string_view, 4> names{"table", "osu", "csv", "json"};
  constexpr std::array formats{results_as_table, results_as_osu, results_as_csv, results_as_json};
  return formats.at(for_option("--format", [&] { return find_name(text, names, "format"); }));
}

int report_wrong_results(const Results& results) {
  int status = exit_success;
  for (const auto& [problem, reuse, timing] : results.rows) {
    if (timing.status != Status::wrong) continue;
    notify(fmt::format("wrong result from {} {} on {} bytes of {} memory: {}", name(problem.op), timing.candidate,
                       format_bytes(problem.bytes), name(problem.memory), timing.reason));
    status = exit_finding;
  }
  return status;
}

int bench_collectives(const CollArguments& arguments) {
  check_nodes_option(arguments.nodes);
  check_worker_settings();
  const Suite suite{.ops = parse_ops_option(arguments.ops),
                    .memory = parse_memory_option(arguments.memory),
                    .sizes = parse_sizes_option(arguments.sizes),
                    .algorithms = arguments.algorithms,
                    .has_table = !arguments.table.empty(),
                    .sweep = arguments.sweep,
                    .reuse = arguments.no_rewrite ? Reuse::unchanged : Reuse::rewritten,
                    .seconds_per_cell = parse_duration_option("--time", arguments.time)};
  const std::vector<Query> queries = plan_suite(suite, catalogue());
  const std::size_t max_bytes = for_option("--max-memory", [&] { return parse_bytes(arguments.max_memory); });
  const auto format = parse_format_option(arguments.format);
  Setup setup{.ranks = arguments.ranks > 0 ? arguments.ranks : std::max(2, usable_cores()),
              .gpu = suite.memory.back() != MemoryKind::host};
  if (suite.has_table) {
    const Table table = read_table(arguments.table, catalogue());
    warn_of_other_machine(table, arguments.table);
    setup.table = format_table({.rules = table.rules}, catalogue());
  }
  if (!arguments.output.empty()) check_writable(arguments.output);

  Results results;
  {
    const std::unique_ptr<Session> session = worker_sessions(arguments.launcher)(setup);
    Progress progress;
    results.provenance = stamped(session->provenance());
    results.rows = run_suite(*session, queries, setup.ranks, max_bytes, [&](std::size_t index) {
      const Cell& cell = queries[index].cell;
      progress.show(fmt::format("{} on {} memory", name(cell.op), name(cell.memory)), format_bytes(cell.bytes),
                    static_cast<double>(queries.size() - index) * suite.seconds_per_cell);
    });
  }
  if (arguments.output.empty()) {
    fmt::print("{}", format(results));
  } else {
    write_file(arguments.output, format(results));
  }
  return report_wrong_results(results);
}

Command coll_command() {
  const auto arguments = std::make_shared<CollArguments>();
  return {
      .name = "coll",
      .summary = "Check and time the collective algorithms on one node",
      .examples = {"trimtab bench coll -n 4 --ops allreduce --sizes 8:16M",
                   "trimtab bench coll -n 4 --memory device --table site.json --algorithms default,openmpi",
                   "trimtab bench coll --format json -o results.json"},
      .options = {{"-n,--ranks", "RANKS", &arguments->ranks, "Ranks to start; one for each core if not given"},
                  {"--nodes", "1", &arguments->nodes, "Nodes; only 1 is supported"},
                  {"--ops", "OP,..", &arguments->ops, "Operations"},
                  {"--memory", "KIND,..", &arguments->memory, "host, pinned, managed, device or all"},
                  {"--sizes", "SIZE,..", &arguments->sizes, "Bytes; FIRST:LAST doubles from one to the other"},
                  {"--algorithms", "NAME,..", &arguments->algorithms,
                   "all, or names such as slices, slices:chunk_bytes=64K, default (no table) and openmpi (no trimtab)"},
                  {"--sweep", "", &arguments->sweep, "Time every parameter value that the tuner tries"},
                  {"--table", "TABLE", &arguments->table, "Also time what this table selects"},
                  {"--no-rewrite", "", &arguments->no_rewrite, "Call back to back on unchanged buffers"},
                  {"--time", "TIME", &arguments->time, "Time to sample each operation, kind and size"},
                  {"--max-memory", "SIZE", &arguments->max_memory, "Skip cells whose buffers take more on each rank"},
                  {"--format", "FORMAT", &arguments->format, "table, osu, csv or json"},
                  {"-o,--output", "FILE", &arguments->output, "Write here, not to standard output"},
                  launcher_option(arguments->launcher)},
      .run = [arguments] { return bench_collectives(*arguments); }};
}

}  // namespace

Command bench_command() {
  return {
      .name = "bench", .summary = "Check and time algorithms", .subcommands = {coll_command(), bench_gpu_command()}};
}

}  // namespace trimtab
