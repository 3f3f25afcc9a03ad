// A collective as the algorithms see it: packed bytes, where they asked for them to be.
#pragma once

#include <algorithm>
#include <cstddef>

#include "coll/blocks.hpp"
#include "core/catalogue.hpp"
#include "core/task.hpp"
#include "memory/host_copy.hpp"
#include "memory/pool.hpp"
#include "memory/reduction.hpp"
#include "transport/ipc.hpp"
#include "transport/pieces.hpp"

namespace trimtab {

// The buffers of an algorithm that runs on the GPU, as its peers can map them.
struct Exported {
  IpcBuffer input;
  IpcBuffer output;
};

class HeadStart;
class Plan;

struct Call {
  Operation op = Operation::barrier;
  // Null where this rank gives or gets nothing. In place, the input lies within the output, unless the algorithm's
  // entry asks for a separate one.
  const std::byte* input = nullptr;
  std::byte* output = nullptr;
  // As Problem::bytes. Where counts are private, only substrates that need agreement may rely on it.
  std::size_t bytes = 0;
  // The part of the input that goes to each rank, and of the output that comes from each. They count only where data
  // flows. A root that scatters in place has no output, and leaves its own block alone.
  Blocks sent;
  Blocks received;
  std::size_t float_bytes = 0;  // as Layout::float_bytes, of this rank's datatype
  int root = 0;
  const Reduction* reduction = nullptr;
  Parameters parameters;
  Pool* pool = nullptr;
  // For the phases of a hierarchical algorithm.
  const Plan* plan = nullptr;
  bool blocking = true;
  // For algorithms that run on the GPU.
  Device* device = nullptr;
  Ipc* ipc = nullptr;
  const Exported* exported = nullptr;
  const HeadStart* head_start = nullptr;

  [[nodiscard]] Flow flow(int ranks) const { return {op, root, ranks}; }

  // Copies a part of the result to `offset` in the output.
  void deliver(std::size_t offset, const std::byte* from, std::size_t part_bytes) const {
    if (copy_if_tiny(output + offset, from, part_bytes)) return;
    if (parameters.nontemporal != 0) {
      stream_bytes(output + offset, from, part_bytes);
    } else {
      copy_from_shared(output + offset, from, part_bytes);
    }
  }
};

// A chunk is at most half a lease, so that there is room to fill one while another is read.
inline std::size_t usable_chunk_bytes(const Parameters& parameters, std::size_t largest_lease_bytes) {
  return round_down(std::min(parameters.chunk_bytes, largest_lease_bytes / 2), cache_line_bytes);
}

// One rank's part of a chunk, in whole cache lines.
inline std::size_t share_bytes(std::size_t chunk_bytes, int ranks) {
  return round_down(chunk_bytes / static_cast<std::size_t>(ranks), cache_line_bytes);
}

// Reduced data is cut between elements, and between cache lines where the elements allow.
inline std::size_t cut_unit_bytes(const Reduction& reduction) {
  return cache_line_bytes % reduction.element_bytes == 0 ? cache_line_bytes : reduction.element_bytes;
}

}  // namespace trimtab
