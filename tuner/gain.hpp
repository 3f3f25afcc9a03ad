// What the finished table gains over plain Open MPI, measured afresh.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "tuner/stint.hpp"

namespace trimtab {

struct Gain {
  int ranks = 1;
  Cell cell;
  double rewritten = 1;  // Open MPI's time over the table's
  double unchanged = 1;
};

// Takes every second size of each series, as far as the stint allows. The session must have been given the table.
std::vector<Gain> measure_gains(const Stint& stint, std::span<Series> all_series);

// A line for each rank count, memory kind and operation, and one for all together.
std::string format_gains(std::vector<Gain> gains);

}  // namespace trimtab
