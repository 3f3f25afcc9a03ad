#include "transport/staging.hpp"

#include "memory/host_copy.hpp"

namespace trimtab {

Staging::Staging(std::byte* segment, std::size_t region_bytes, int node_rank)
    : segment_{segment}, region_bytes_{region_bytes}, own_{{region_bytes * node_rank, region_bytes}} {}

Staging::~Staging() {
  for (const auto& [device, region] : pinned_) device->unpin(region);
}

// The device is asked every time, because the application may have destroyed the context that pinned the region.
bool Staging::pin(Device& device, std::size_t offset) {
  std::byte* const region = at(round_down(offset, region_bytes_));
  if (!device.pin(region, region_bytes_)) return false;
  pinned_.emplace(&device, region);
  return true;
}

}  // namespace trimtab
