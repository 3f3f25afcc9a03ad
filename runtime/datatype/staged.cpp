#include "datatype/staged.hpp"

#include <utility>

#include "datatype/region.hpp"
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

bool Staged::wants_kernel() const {
  if (copy_.device == nullptr || buffer_.is_dense()) return false;
  return scratch_.kind() == MemoryKind::pinned || scratch_.device() == copy_.device;
}

Task Staged::move(bool into_buffer) const {
  if (!cpu_can_access(buffer_.location.kind)) copy_.device->adopt(buffer_.location.allocation);
  std::optional<HeldRegion> held;
  if (wants_kernel()) held = region_of(buffer_, scratch_.pool());
  if (held) {
    Transfer transfer{{copy_.base}, held->region, buffer_.packed_bytes()};
    if (copy_.arrangement == Arrangement::mirrored) {
      transfer.to = {displace(copy_.base, buffer_.layout->first_offset()), held->region.pattern};
    }
    if (into_buffer) std::swap(transfer.to, transfer.from);
    copy_.device->transfer({&transfer, 1});
  } else if (into_buffer) {
    copy_into(buffer_, copy_);
  } else {
    copy_out_of(buffer_, copy_);
  }
  if (copy_.device != nullptr) co_await finished(*copy_.device);
}

}  // namespace trimtab
