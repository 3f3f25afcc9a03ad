// Buffers as the transfer kernel sees them.
#pragma once

#include <memory>
#include <optional>

#include "datatype/buffer.hpp"
#include "memory/pool.hpp"
#include "memory/transfer.hpp"

namespace trimtab {

// Keep it until the transfers that use it are done, and no longer than the pool.
struct HeldRegion {
  Region region;  // its base is the buffer's first_byte()
  std::shared_ptr<const void> table;
  Device::Fence uploaded = 0;  // another process or device may read the table once this is reached
};

// For the kernels of buffer.location.device, on which the first use of an irregular type queues the upload of its
// table. None if kernels cannot serve: none are loaded, a part of the buffer is out of their reach, or the table finds
// no room.
std::optional<HeldRegion> region_of(const Buffer& buffer, Pool& pool);

}  // namespace trimtab
