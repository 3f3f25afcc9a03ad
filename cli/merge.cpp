#include "table/merge.hpp"

#include <memory>

#include "cli/command.hpp"
#include "cli/selection.hpp"
#include "coll/registry.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "topology/machine.hpp"

namespace trimtab {
namespace {

struct MergeOptions {
  std::vector<std::string> files;
  std::string output;
};

int merge_files(const MergeOptions& options) {
  std::vector<Table> tables;
  std::size_t rules_read = 0;
  for (const std::string& file : options.files)
    rules_read += tables.emplace_back(read_table(file, catalogue())).rules.size();

  Table merged = merge_tables(tables, catalogue());
  merged.provenance.command += (merged.provenance.command.empty() ? "" : "; ") + command_line();
  for (std::size_t index = 0; index < tables.size(); ++index) {
    const std::string difference = machine_difference(tables[index].provenance.machine, merged.provenance.machine);
    if (difference.empty()) continue;
    notify(fmt::format(
        "warning: {}: tuned on another kind of machine than the tables before it ({}); check that they belong together",
        options.files[index], difference));
  }
  write_file(options.output, format_table(merged, catalogue()));
  notify(fmt::format("wrote {} with {}; dropped {}", options.output, counted(merged.rules.size(), "rule"),
                     counted(rules_read - merged.rules.size(), "duplicate")));
  return exit_success;
}

}  // namespace

Command merge_command() {
  const auto options = std::make_shared<MergeOptions>();
  return {.name = "merge",
          .summary = "Join tables into one; earlier tables take precedence",
          .examples = {"trimtab merge with-mps.json without-mps.json -o site.json"},
          .options = {{"TABLES", "", &options->files, "The tables to join", /*required=*/true},
                      {"-o,--output", "TABLE", &options->output, "The table to write; it may be one of the inputs",
                       /*required=*/true}},
          .run = [options] { return merge_files(*options); }};
}

}  // namespace trimtab
