// The sweep picks the luckiest of many noisy times. Only what also beats the built-in default in fresh launches is
// kept.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "tuner/stint.hpp"

namespace trimtab {

// Whether any stretch has a candidate other than the default that has not lost yet.
bool has_challengers(std::span<const Series> all_series);

// Whether any candidate has met the default in a fresh launch.
bool has_duels(std::span<const Series> all_series);

// Adds a duel at each size of those stretches. `launch` counts from 0. Returns how many did not fit in the stint.
std::size_t hold_duels(const Stint& stint, std::span<Series> all_series, std::size_t launch);

struct Win {
  std::string candidate;
  Range bytes;
  double gain = 1;
};

// The parts of the stretches that hold after `launches` launches, ascending.
std::vector<Win> confirmed_wins(const Series& series, std::size_t launches);

}  // namespace trimtab
