#pragma once

#include <cstddef>
#include <span>

#include "tuner/stint.hpp"

namespace trimtab {

// Scores the candidates of each series at its sizes, and returns how many of those cells did not fit in the stint.
// Where time is short, candidates that the neighbouring sizes show to be far behind are left out.
std::size_t sweep(const Stint& stint, std::span<Series> all_series);

}  // namespace trimtab
