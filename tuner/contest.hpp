// Compares candidates at one size, and defines what "better" means to the tuner.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tuner/stint.hpp"

namespace trimtab {

struct Contest {
  Scores scores;
  std::map<std::string, double> rewritten_us;
};

// Speed on rewritten buffers decides. Speed back to back on unchanged buffers separates candidates that are within a
// few percent, and rules out one that is clearly slower that way than plain Open MPI. Compression must also keep up on
// random data. Aims to take `seconds`. Returns nothing, at no cost, if it could not end before the stint's deadline.
std::optional<Contest> hold_contest(const Stint& stint, const Probe& probe, const std::vector<std::string>& candidates,
                                    double seconds);

}  // namespace trimtab
