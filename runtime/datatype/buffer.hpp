#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "datatype/layout.hpp"
#include "memory/device.hpp"

namespace trimtab {

// Adds in integers, because the base may be MPI_BOTTOM, which is null.
inline std::byte* displace(const void* base, std::ptrdiff_t offset) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(base) + static_cast<std::uintptr_t>(offset));
}

// Elements in the application's memory. The default stands for no buffer.
struct Buffer {
  std::byte* base = nullptr;
  const Layout* layout = nullptr;
  std::size_t count = 0;
  Location location;

  explicit operator bool() const { return layout != nullptr; }
  [[nodiscard]] bool is_on_gpu() const { return layout != nullptr && !cpu_can_access(location.kind); }
  [[nodiscard]] std::size_t packed_bytes() const { return count * layout->bytes(); }
  [[nodiscard]] bool is_dense() const { return layout->is_dense(count); }
  [[nodiscard]] std::byte* first_byte() const { return displace(base, layout->first_offset()); }
};

// Where a range of bytes is. An application may have pinned only the start of an array, which then counts as pageable.
inline Location locate(const void* data, std::size_t bytes, Driver& driver) {
  Location location = driver.locate(data);
  if (location.kind == MemoryKind::pinned && std::less{}(location.allocation.base + location.allocation.bytes,
                                                         displace(data, static_cast<std::ptrdiff_t>(bytes)))) {
    location = {};
  }
  return location;
}

// The same for a buffer. A datatype with absolute addresses may span allocations of several kinds: it then counts as
// the one farthest from the CPU, whose device can copy them all, and Location::spread says so.
Location locate(const Buffer& buffer, Driver& driver);

// How a copy of a buffer is arranged: packed, or with the buffer's own offsets.
enum class Arrangement : std::uint8_t { packed, mirrored };

struct BufferCopy {
  std::byte* base = nullptr;
  Arrangement arrangement = Arrangement::packed;
  Device* device = nullptr;  // queues the copies; if it is null the CPU makes them at once
};

// Neither touches the gaps between the buffer's runs.
void copy_out_of(const Buffer& buffer, const BufferCopy& copy);
void copy_into(const Buffer& buffer, const BufferCopy& copy);

// A range of the buffer's packed bytes, to or from `packed`, which holds just that range. The CPU copies at once if
// `device` is null; otherwise the copies are queued there, and adopting the buffer is left to the caller.
void pack_range(const Buffer& buffer, std::size_t offset, std::size_t bytes, std::byte* packed, Device* device);
void unpack_range(const Buffer& buffer, std::size_t offset, std::size_t bytes, const std::byte* packed, Device* device);

}  // namespace trimtab
