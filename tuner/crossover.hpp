#pragma once

#include <cstddef>
#include <span>

#include "tuner/stint.hpp"

namespace trimtab {

// A round size about halfway between the two on a logarithmic scale, or `lower` if there is none.
std::size_t size_between(std::size_t lower, std::size_t upper);

// Moves each border between two stretches to where their candidates cross, by bisection to within an eighth of the
// size. Returns how many borders the stint left wider than that.
std::size_t bisect_crossovers(const Stint& stint, std::span<Series> all_series);

}  // namespace trimtab
