#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "tuner/series.hpp"

namespace trimtab {

// The score with the built-in default's head start taken off.
double handicapped(const std::string& candidate, double score);

// Gives each swept size to a candidate so that the scores add up to the least, counting a small cost for each change
// of candidate: noise between equals then makes no rules. Each stretch ends at its largest swept size, and the last
// has no end.
std::vector<Stretch> fit_stretches(const std::map<std::size_t, Scores>& swept);

}  // namespace trimtab
