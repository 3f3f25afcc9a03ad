// What `trimtab bench gpu` asks of its worker, and what the worker finds. docs/gpu-benchmark.md describes both.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/harness/measurement.hpp"

namespace trimtab::gpu_bench {

inline constexpr std::array<std::string_view, 7> operations{"copy", "ipc",    "launch", "migrate",
                                                            "pack", "reduce", "codec"};
inline constexpr std::array<std::string_view, 4> formats{"table", "osu", "csv", "json"};

struct Survey {
  std::vector<std::string> ops;
  std::vector<MemoryKind> memory;
  std::vector<std::size_t> sizes;
  double seconds_per_cell = 0;
  std::string format;
  Provenance provenance;
};

// As one argument of the worker. parse_survey throws Fault::bad_input.
std::string format_survey(const Survey& survey);
Survey parse_survey(std::string_view text);

// One case at one size.
struct Finding {
  std::string_view op;
  MemoryKind memory = MemoryKind::device;
  std::size_t bytes = 0;
  bool has_rate = true;         // false where the time does not go into moving `bytes`
  Timing timing;                // its candidate is the case
  std::optional<double> ratio;  // of plain to encoded bytes
};

// In the survey's format.
std::string report(const Survey& survey, const std::vector<Finding>& findings);

}  // namespace trimtab::gpu_bench
