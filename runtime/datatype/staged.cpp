#include "datatype/staged.hpp"

#include <utility>

#include "memory/host_copy.hpp"

namespace trimtab {

Staged::Staged(const Buffer& buffer, Scratch scratch) : buffer_{buffer}, scratch_{std::move(scratch)} {
  const bool by_cpu = cpu_can_access(buffer.location.kind) && cpu_can_access(scratch_.kind());
  copy_ = {.base = scratch_.data(), .device = by_cpu ? nullptr : buffer.location.device};
}

Staged Staged::on_host(const Buffer& buffer, Arrangement arrangement, Pool& pool) {
  Device* const pinned_for = cpu_can_access(buffer.location.kind) ? nullptr : buffer.location.device;
  if (arrangement == Arrangement::packed) return Staged{buffer, pool.on_host(buffer.packed_bytes(), pinned_for)};

  // Starting at a multiple of the cache line keeps every member as well aligned as it is in the buffer.
  Footprint footprint = buffer.layout->footprint(buffer.count);
  footprint.begin &= -static_cast<std::ptrdiff_t>(cache_line_bytes);
  Staged staged{buffer, pool.on_host(footprint.bytes(), pinned_for)};
  staged.copy_.base = displace(staged.copy_.base, -footprint.begin);
  staged.copy_.arrangement = Arrangement::mirrored;
  return staged;
}

Task Staged::move(void (*copy)(const Buffer&, const BufferCopy&)) const {
  if (!cpu_can_access(buffer_.location.kind)) copy_.device->adopt(buffer_.location.allocation);
  copy(buffer_, copy_);
  if (copy_.device != nullptr) co_await finished(*copy_.device);
}

}  // namespace trimtab
