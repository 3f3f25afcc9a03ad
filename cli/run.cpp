#include <memory>

#include "cli/command.hpp"
#include "cli/selection.hpp"
#include "core/error.hpp"
#include "tuner/launch.hpp"

namespace trimtab {
namespace {

struct RunOptions {
  std::string table;
  std::string launcher;
  int ranks = 0;
  int nodes = 0;
  std::vector<std::string> program;
};

// The user's own libraries stay first: a sanitizer insists on that, and a profiler should see each call before we do.
Environment preload_environment() {
  const std::filesystem::path library = product_file("lib/libtrimtab.so");
  Environment current = current_environment();
  const auto extended = [&](const char* variable, const std::string& entry) {
    return Environment::value_type{
        variable, trim(current[variable]).empty() ? entry : fmt::format("{}:{}", current[variable], entry)};
  };
  // LD_PRELOAD cannot hold a path with a blank in it, but the search path can.
  if (library.native().find(' ') == std::string::npos) return {extended("LD_PRELOAD", library)};
  return {extended("LD_PRELOAD", library.filename()), extended("LD_LIBRARY_PATH", library.parent_path())};
}

// Each rank opens the table again, perhaps from another directory.
std::string table_path_for_ranks(const std::string& table) {
  std::error_code unresolved;
  const std::filesystem::path path = std::filesystem::canonical(table, unresolved);
  if (!unresolved && std::filesystem::is_regular_file(path)) return path;
  throw Error{Fault::bad_input, "{}: the ranks cannot read a table from a pipe; save it to a file", table};
}

int run_program(const RunOptions& options) {
  if (options.program.empty())
    throw Error{Fault::bad_input, "no program to run; write `trimtab run -n RANKS -- PROGRAM ARGS`"};
  if (options.nodes > options.ranks) {
    throw Error{Fault::bad_input, "--nodes {} is more than -n {}, which counts the ranks of all nodes", options.nodes,
                options.ranks};
  }
  const std::string table = load_selection(options.table).settings.table;
  const Launcher launcher{options.launcher};
  require_program(options.program.front());

  Job job{
      .command = options.program, .ranks = options.ranks, .nodes = options.nodes, .environment = preload_environment()};
  if (!table.empty()) job.environment["TRIMTAB_TABLE"] = table_path_for_ranks(table);
  const ProcessResult result = launcher.run(job);
  if (result.succeeded()) return exit_success;
  notify(fmt::format("{} failed: the job ended with status {}", options.program.front(), result.status));
  return exit_finding;
}

}  // namespace

Command run_command() {
  const auto options = std::make_shared<RunOptions>();
  return {.name = "run",
          .summary = "Run an unmodified MPI program with trimtab's algorithms",
          .examples = {"trimtab run --table site.json -n 4 -- ./app --steps 100",
                       "TRIMTAB_STATS=1 trimtab run -n 4 -- python3 train.py",
                       "trimtab run --launcher 'mpirun --hostfile hosts' -n 64 -- ./app"},
          .options =
              {
                  {"--table", "TABLE", &options->table,
                   "The table to use; by default TRIMTAB_TABLE, or else the built-in one"},
                  {"-n,--ranks", "N", &options->ranks, "The ranks to start, on all nodes", /*required=*/true},
                  {"--nodes", "N", &options->nodes, "Spread the ranks over this many nodes of the allocation"},
                  launcher_option(options->launcher),
                  {"PROGRAM", "", &options->program, "The program and its arguments, after --"},
              },
          .verbatim = &options->program,
          .run = [options] { return run_program(*options); }};
}

}  // namespace trimtab
