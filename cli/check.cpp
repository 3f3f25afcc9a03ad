#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "cli/command.hpp"
#include "cli/selection.hpp"
#include "coll/registry.hpp"
#include "core/error.hpp"
#include "tuner/review.hpp"

namespace trimtab {
namespace {

void print_table_fact(std::string_view label, std::string_view value) {
  if (!value.empty()) fmt::print("  {:<11}{}\n", label, value);
}

std::string list_properties(const Properties& properties) {
  std::vector<std::string> parts;
  for (const auto& [key, value] : properties) parts.push_back(fmt::format("{} {}", key, value));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string list_rule_counts(const Table& table) {
  std::vector<std::string> parts;
  for (const Operation op : all_operations) {
    const auto count = std::ranges::count(table.rules, op, &Rule::op);
    if (count > 0) parts.push_back(fmt::format("{} {}", name(op), count));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

int check_table(const std::string& file) {
  const Table table = read_table(file, catalogue());
  const std::vector<IdleRule> idle_rules = find_idle_rules(table.rules);
  for (const IdleRule& idle : idle_rules)
    notify(fmt::format("warning: {}: rules[{}]: {}", file, idle.rule, idle.reason));
  const std::size_t warnings = idle_rules.size() + (warn_of_other_machine(table, file) ? 1 : 0);

  fmt::print("{}: valid, {}{}\n", file, counted(table.rules.size(), "rule"),
             warnings == 0 ? "" : ", " + counted(warnings, "warning"));
  print_table_fact("rules", list_rule_counts(table));
  print_table_fact("hash", fmt::format("{:016x}", hash_rules(table.rules, catalogue())));
  print_table_fact("machine", table.provenance.machine.empty() ? "any" : list_properties(table.provenance.machine));
  print_table_fact("libraries", list_properties(table.provenance.libraries));
  print_table_fact("date", table.provenance.date);
  print_table_fact("command", table.provenance.command);
  return exit_success;
}

}  // namespace

Command check_command() {
  const auto file = std::make_shared<std::string>();
  return {.name = "check",
          .summary = "Validate a table, and warn of rules that will never be used",
          .examples = {"trimtab check site.json"},
          .options = {{"TABLE", "", file.get(), "The table to check", /*required=*/true}},
          .run = [file] { return check_table(*file); }};
}

}  // namespace trimtab
