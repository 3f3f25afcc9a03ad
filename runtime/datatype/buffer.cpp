#include "datatype/buffer.hpp"

#include <cstring>

#include "core/text.hpp"

namespace trimtab {
namespace {

// With a constant `row_bytes` the compiler turns each memcpy into a move.
[[gnu::always_inline]] inline void copy_rows(const StridedCopy& copy, std::size_t row_bytes) {
  for (std::ptrdiff_t row = 0; row < static_cast<std::ptrdiff_t>(copy.rows); ++row) {
    std::memcpy(copy.to + row * copy.to_stride, copy.from + row * copy.from_stride, row_bytes);
  }
}

void copy_on_host(const StridedCopy& copy) {
  switch (copy.row_bytes) {
    case 4: copy_rows(copy, 4); break;
    case 8: copy_rows(copy, 8); break;
    case 16: copy_rows(copy, 16); break;
    default: copy_rows(copy, copy.row_bytes);
  }
}

void copy_runs(const Buffer& buffer, const BufferCopy& other, bool into_buffer) {
  const bool packed = other.arrangement == Arrangement::packed;
  std::ptrdiff_t packed_offset = 0;
  buffer.layout->for_each_run(buffer.count, [&](const Runs& runs) {
    std::byte* const here = displace(buffer.base, runs.offset);
    std::byte* const there = displace(other.base, packed ? packed_offset : runs.offset);
    const std::ptrdiff_t other_stride = packed ? static_cast<std::ptrdiff_t>(runs.bytes) : runs.stride;
    const StridedCopy copy = into_buffer ? StridedCopy{here, there, runs.bytes, runs.count, runs.stride, other_stride}
                                         : StridedCopy{there, here, runs.bytes, runs.count, other_stride, runs.stride};
    if (other.device != nullptr) {
      other.device->copy(copy);
    } else {
      copy_on_host(copy);
    }
    packed_offset += static_cast<std::ptrdiff_t>(runs.bytes * runs.count);
  });
}

}  // namespace

Location locate(const Buffer& buffer, Driver& driver) {
  Location farthest = driver.locate(buffer.first_byte());
  if (buffer.is_dense()) return farthest;
  // The heap and the stack lie on either side of the GPU's addresses, but terabytes apart.
  const Footprint footprint = buffer.layout->footprint(buffer.count);
  const auto id_at = [&](std::ptrdiff_t offset) { return driver.locate(displace(buffer.base, offset)).allocation.id; };
  if (footprint.bytes() < 64 * gibibyte && id_at(footprint.begin) == id_at(footprint.end - 1)) return farthest;

  buffer.layout->for_each_run(buffer.count, [&](const Runs& runs) {
    const std::ptrdiff_t last = runs.offset + static_cast<std::ptrdiff_t>(runs.count - 1) * runs.stride;
    for (const std::ptrdiff_t offset : {runs.offset, last}) {
      const Location location = driver.locate(displace(buffer.base, offset));
      if (!cpu_can_access(location.kind)) location.device->adopt(location.allocation);
      if (location.kind > farthest.kind) farthest = location;
    }
  });
  return farthest;
}

void copy_out_of(const Buffer& buffer, const BufferCopy& copy) { copy_runs(buffer, copy, false); }
void copy_into(const Buffer& buffer, const BufferCopy& copy) { copy_runs(buffer, copy, true); }

}  // namespace trimtab
