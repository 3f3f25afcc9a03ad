// The shared memory through which a node's large messages pass. Each rank lends out parts of its own region to the
// messages that it receives, and pins a region when its GPU first has to reach it.
#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <utility>

#include "memory/device.hpp"
#include "transport/arena.hpp"

namespace trimtab {

class Staging {
 public:
  // `segment` has a region for each rank of the node, and outlives this.
  Staging(std::byte* segment, std::size_t region_bytes, int node_rank);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  [[nodiscard]] std::byte* at(std::size_t offset) const { return segment_ + offset; }

  std::optional<Extent> take(std::size_t bytes) { return own_.take(bytes); }
  void give_back(Extent extent) { own_.give_back(extent); }

  // Pins the region that holds `offset`. False if the system refuses.
  bool pin(Device& device, std::size_t offset);

 private:
  std::byte* segment_;
  std::size_t region_bytes_;
  Arena own_;
  std::set<std::pair<Device*, std::byte*>> pinned_;
};

}  // namespace trimtab
