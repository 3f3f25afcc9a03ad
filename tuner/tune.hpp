// Tunes one node, and the messages between nodes. docs/tuning.md describes the method.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/harness/clock.hpp"
#include "bench/harness/measurement.hpp"
#include "core/catalogue.hpp"
#include "tuner/gain.hpp"

namespace trimtab {

struct Scope {
  std::vector<int> host_ranks;  // both ascending
  std::vector<int> gpu_ranks;
  std::vector<Operation> ops;
  std::vector<MemoryKind> memory;
  bool gpu_is_optional = false;    // if none can be started, go on with host memory
  std::vector<std::size_t> sizes;  // empty for the powers of two from 8 bytes to a limit that suits each series
  double budget_seconds = 0;
  int nodes = 1;  // more only if the one operation is p2p
};

// The tuner's surroundings, which tests replace.
struct Rig {
  Catalogue catalogue;
  StartSession start;
  Clock now;
  // `cell` is empty while a job starts.
  std::function<void(std::string_view stage, std::string_view cell, double seconds_left)> progress;
  // Whether, with no table, the sender of this p2p cell's messages carries their data.
  std::function<bool(const Cell&)> is_carried;
};

struct Tuning {
  Table table;  // without date and command
  std::vector<Gain> gains;
  std::vector<std::string> notes;  // what was left out, and why
};

// Throws Error if a job fails, a result is wrong, or the budget runs out before anything is confirmed.
Tuning tune(const Scope& scope, const Rig& rig);

// The number of cores and its quarters down to 2, ascending: 4 and 16 for 16 cores.
std::vector<int> ranks_suited_to(int cores);

}  // namespace trimtab
