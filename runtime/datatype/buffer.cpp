#include "datatype/buffer.hpp"

#include <cstring>
#include <functional>
#include <ranges>
#include <vector>

#include "core/error.hpp"
#include "core/text.hpp"

namespace trimtab {
namespace {

// With a constant `row_bytes` the compiler turns each memcpy into a move.
[[gnu::always_inline]] inline void copy_rows(StridedCopy copy, std::size_t row_bytes) {
  for (std::ptrdiff_t row = 0; row < static_cast<std::ptrdiff_t>(copy.rows); ++row) {
    std::memcpy(copy.to + row * copy.to_stride, copy.from + row * copy.from_stride, row_bytes);
  }
}

void copy_on_host(const StridedCopy& copy) {
  switch (copy.row_bytes) {
    case 1: copy_rows(copy, 1); break;
    case 4: copy_rows(copy, 4); break;
    case 8: copy_rows(copy, 8); break;
    case 12: copy_rows(copy, 12); break;
    case 16: copy_rows(copy, 16); break;
    case 24: copy_rows(copy, 24); break;
    default: copy_rows(copy, copy.row_bytes);
  }
}

// `offset` and `bytes` choose among the buffer's packed bytes.
template <bool IntoBuffer>
void copy_runs(const Buffer& buffer, std::size_t offset, std::size_t bytes, const BufferCopy& other) {
  ensure(offset + bytes <= buffer.packed_bytes(), "a packed range lies within its buffer");
  const bool packed = other.arrangement == Arrangement::packed;
  std::ptrdiff_t packed_offset = 0;
  buffer.layout->for_each_run_between(buffer.count, offset, offset + bytes, [&](const Runs& runs) {
    std::byte* const here = displace(buffer.base, runs.offset);
    std::byte* const there = displace(other.base, packed ? packed_offset : runs.offset);
    const std::ptrdiff_t other_stride = packed ? static_cast<std::ptrdiff_t>(runs.bytes) : runs.stride;
    const StridedCopy copy = IntoBuffer ? StridedCopy{here, there, runs.bytes, runs.count, runs.stride, other_stride}
                                        : StridedCopy{there, here, runs.bytes, runs.count, other_stride, runs.stride};
    if (other.device != nullptr) {
      other.device->copy(copy);
    } else {
      copy_on_host(copy);
    }
    packed_offset += static_cast<std::ptrdiff_t>(runs.bytes * runs.count);
  });
}

bool lies_in_any(const std::byte* address, const std::vector<Allocation>& allocations) {
  return std::ranges::any_of(std::views::reverse(allocations), [&](const Allocation& allocation) {
    return !std::less{}(address, allocation.base) && std::less{}(address, allocation.base + allocation.bytes);
  });
}

// `farthest` starts as the first byte's location.
Location locate_parts(const Buffer& buffer, Driver& driver, Location farthest) {
  const std::uint64_t first_id = farthest.allocation.id;
  const Device* gpu = nullptr;  // of the parts that are device memory
  Spread spread = Spread::one_allocation;
  std::vector<Allocation> seen;
  buffer.layout->for_each_run(buffer.count, [&](const Runs& runs) {
    const std::ptrdiff_t last = runs.offset + static_cast<std::ptrdiff_t>(runs.count - 1) * runs.stride;
    const std::ptrdiff_t highest = std::max(runs.offset, last) + static_cast<std::ptrdiff_t>(runs.bytes) - 1;
    for (const std::ptrdiff_t offset : {std::min(runs.offset, last), highest}) {
      const std::byte* const address = displace(buffer.base, offset);
      if (lies_in_any(address, seen)) continue;
      const Location location = driver.locate(address);
      if (location.kind != MemoryKind::host) seen.push_back(location.allocation);
      if (!cpu_can_access(location.kind)) location.device->adopt(location.allocation);
      if (location.kind > farthest.kind) farthest = location;
      if (location.allocation.id != first_id) spread = std::max(spread, Spread::within_reach);
      if (location.kind == MemoryKind::device && gpu == nullptr) gpu = location.device;
      if (location.kind == MemoryKind::host || (location.kind == MemoryKind::device && location.device != gpu)) {
        spread = Spread::beyond_reach;
      }
    }
  });
  farthest.spread = gpu == nullptr || gpu == farthest.device ? spread : Spread::beyond_reach;
  const bool is_partly_pinned = farthest.kind == MemoryKind::pinned && spread == Spread::beyond_reach;
  return is_partly_pinned ? Location{} : farthest;
}

}  // namespace

Location locate(const Buffer& buffer, Driver& driver) {
  if (buffer.is_dense()) return locate(buffer.first_byte(), buffer.packed_bytes(), driver);
  const Location farthest = driver.locate(buffer.first_byte());
  // Absolute addresses may name host arrays on either side of one on the GPU, as may others that are terabytes apart.
  if (buffer.base == nullptr) return locate_parts(buffer, driver, farthest);
  const Footprint footprint = buffer.layout->footprint(buffer.count);
  const auto id_at = [&](std::ptrdiff_t offset) { return driver.locate(displace(buffer.base, offset)).allocation.id; };
  if (footprint.bytes() < 64 * gibibyte && id_at(footprint.begin) == id_at(footprint.end - 1)) return farthest;
  return locate_parts(buffer, driver, farthest);
}

void copy_out_of(const Buffer& buffer, const BufferCopy& copy) {
  copy_runs<false>(buffer, 0, buffer.packed_bytes(), copy);
}
void copy_into(const Buffer& buffer, const BufferCopy& copy) {
  copy_runs<true>(buffer, 0, buffer.packed_bytes(), copy);
}

void pack_range(const Buffer& buffer, std::size_t offset, std::size_t bytes, std::byte* packed, Device* device) {
  copy_runs<false>(buffer, offset, bytes, {.base = packed, .device = device});
}

void unpack_range(const Buffer& buffer, std::size_t offset, std::size_t bytes, const std::byte* packed,
                  Device* device) {
  copy_runs<true>(buffer, offset, bytes, {.base = const_cast<std::byte*>(packed), .device = device});
}

}  // namespace trimtab
