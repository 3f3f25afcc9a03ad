// One end's buffer, whatever its memory kind and datatype, as a sequence of packed bytes.
#pragma once

#include <exception>
#include <optional>

#include "core/task.hpp"
#include "datatype/buffer.hpp"
#include "datatype/region.hpp"
#include "p2p/notes.hpp"
#include "p2p/station.hpp"
#include "transport/pieces.hpp"

namespace trimtab {

// Contiguous memory outside the buffer.
struct Spot {
  std::byte* data = nullptr;
  MemoryKind kind = MemoryKind::host;
};

inline Spot spot_of(const Scratch& scratch) { return {scratch.data(), scratch.kind()}; }

enum class Direction : std::uint8_t { out, in };

// A move that fails does not throw, and the later ones do nothing. So a protocol runs to its end and releases the peer.
class Endpoint {
 public:
  Endpoint(Station& station, const Buffer& buffer);

  [[nodiscard]] const Buffer& buffer() const { return buffer_; }
  [[nodiscard]] Device* device() const { return buffer_.location.device; }
  // The device that moves the data to and from host memory; null if the CPU does.
  [[nodiscard]] Device* mover() const { return by_cpu_ ? nullptr : device(); }
  [[nodiscard]] bool is_plain_host_memory() const { return by_cpu_ && buffer_.is_dense(); }

  // Dense buffers move by the copy engines unless this is set. Others always take a kernel if they can.
  void prefer_kernels(bool prefer) { by_kernel_ = prefer; }

  Party describe();
  // Leaves `exposure` empty for memory that cannot be exported. Otherwise a peer may use it once this ends.
  Task expose(Exposure& exposure);
  // Leaves managed memory to the side that has most of its pages, and prefetches the rest there.
  Task follow_pages();

  Task move(Direction direction, Piece piece, Spot spot);
  // To or from a peer's buffer as mapped here. Throws a Withdrawal if no kernel can serve the two.
  Task move(Direction direction, std::size_t bytes, Region remote, bool remote_is_dense);

  void fail(std::exception_ptr failure) {
    if (!failure_) failure_ = std::move(failure);
  }
  [[nodiscard]] bool failed() const { return failure_ != nullptr; }
  void throw_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  [[nodiscard]] bool lies_in_one_allocation() const { return buffer_.location.spread == Spread::one_allocation; }
  [[nodiscard]] bool has_pages_on_host() const;
  const Region* region();

  Station& station_;
  Buffer buffer_;
  bool by_cpu_;
  bool by_kernel_ = false;
  bool queued_ = false;  // the device may still be waiting for the application's copies
  std::optional<HeldRegion> region_;
  std::exception_ptr failure_;
};

}  // namespace trimtab
