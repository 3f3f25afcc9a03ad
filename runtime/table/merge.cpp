#include "table/merge.hpp"

#include <set>

namespace trimtab {
namespace {

void merge_provenance(Provenance& merged, const Provenance& next) {
  if (merged.machine.empty()) merged.machine = next.machine;
  merged.libraries.insert(next.libraries.begin(), next.libraries.end());
  if (merged.date.empty() || (!next.date.empty() && next.date < merged.date)) merged.date = next.date;
  if (!merged.command.empty() && !next.command.empty()) merged.command += "; ";
  merged.command += next.command;
}

}  // namespace

Table merge_tables(std::span<const Table> tables, Catalogue catalogue) {
  Table merged;
  std::set<std::string> seen;
  for (const Table& table : tables) {
    merge_provenance(merged.provenance, table.provenance);
    for (const Rule& rule : table.rules) {
      if (seen.insert(canonical_rule(rule, catalogue)).second) merged.rules.push_back(rule);
    }
  }
  return merged;
}

}  // namespace trimtab
