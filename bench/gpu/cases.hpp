// What is measured. docs/gpu-benchmark.md lists the cases.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/gpu/partner.hpp"
#include "bench/gpu/rig.hpp"

namespace trimtab::gpu_bench {

struct Verdict {
  bool right = false;
  std::optional<double> ratio;
};

// A case, set up at one size. Its buffers are the rig's.
struct Trial {
  std::function<void()> call;
  std::function<Verdict()> check;
  std::function<void()> before_call = [] {};  // untimed
  bool queues = true;                         // so the time runs until the GPU is done
};

struct Case {
  std::string_view op;
  std::string name;
  MemoryKind memory = MemoryKind::device;
  // Throws Fault::cannot_run to skip the cell, as may the trial.
  std::function<Trial(Rig&, std::size_t bytes)> set_up;
  std::size_t unit_bytes = 1;  // sizes are rounded up to it
  bool sized = true;           // if not, it runs once, on one unit
  bool has_rate = true;
};

// Copies, IPC, launches and migration.
std::vector<Case> movement_cases(Partner& partner);
// Packing, reduction and the codec.
std::vector<Case> kernel_cases();

// The check that `memory` holds that.
inline std::function<Verdict()> expecting(const Rig& rig, const std::byte* memory, Bytes content) {
  return [&rig, memory, content = std::move(content)] { return Verdict{rig.read(memory, content.size()) == content}; };
}

}  // namespace trimtab::gpu_bench
