#pragma once

#include <span>
#include <vector>

#include "core/catalogue.hpp"
#include "table/table.hpp"
#include "tuner/confirm.hpp"

namespace trimtab {

// The rank counts that `ranks` speaks for: those nearer to it than to another of `tuned` (ascending), and up to a
// quarter beyond the smallest and the largest.
Range ranks_covered(int ranks, std::span<const int> tuned);

std::vector<Rule> rules_for(const Series& series, std::span<const Win> wins, std::span<const int> tuned_ranks,
                            Catalogue catalogue);

}  // namespace trimtab
