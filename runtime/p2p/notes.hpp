// What the two ends of a message tell each other.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "core/problem.hpp"
#include "memory/transfer.hpp"
#include "transport/ipc.hpp"

namespace trimtab {

// Every message of this length between two ranks of the job is an Offer, so a payload of this length is announced by
// one too. It is a prime, which few payloads are a multiple of.
inline constexpr std::size_t descriptor_bytes = 431;

// One end's buffer.
struct Party {
  MemoryKind kind = MemoryKind::host;
  bool dense = true;
  bool on_gpu = false;  // device memory, or managed memory whose pages are not on the host
  bool mps = false;
  bool kernels = true;
  bool ipc = false;
  std::uint64_t gpu = 0;
};

// A buffer as a peer's GPU can reach it.
struct Exposure {
  IpcBuffer memory;  // at the buffer's first_byte(); empty if it cannot be exported
  IpcBuffer table;
  Pattern pattern;
};

// Stands for a message on the application's communicator.
struct Offer {
  enum class State : std::uint8_t {
    waiting,  // for an Order
    sent,     // the data follows in one piece, unasked
    failed,   // the sender has nothing to give
  };

  State state = State::waiting;
  std::uint8_t float_bytes = 0;
  int conversation = 0;
  int rank = 0;  // of MPI_COMM_WORLD
  int node_rank = 0;
  std::size_t bytes = 0;
  const std::byte* address = nullptr;
  Party sender;
  Exposure source;
};
static_assert(sizeof(Offer) <= descriptor_bytes && std::is_trivially_copyable_v<Offer>);

// The bytes that move in one step, and how many steps overlap.
struct Geometry {
  std::size_t chunk_bytes = 0;
  std::size_t depth = 0;

  [[nodiscard]] std::size_t bytes() const { return chunk_bytes * depth; }
};

// From the receiver: the sender's part in the protocol. Unless the sender refuses, this is the last one.
struct Order {
  enum class Duty : std::uint8_t { leave, cannot_run, fail, put, shared_ring, device_ring, pipeline, native };

  Duty duty = Duty::leave;
  bool by_kernel = false;
  bool follow_pages = false;
  bool compress = false;
  bool dense = true;
  int node_rank = 0;
  std::size_t bytes = 0;
  Geometry geometry;
  std::size_t ring_offset = 0;
  Exposure destination;  // last, as it is sent only where it is used
};

// From the sender.
struct Answer {
  bool refused = false;  // it awaits another Order
  bool failed = false;   // the data is not the message's
  std::size_t chunk_bytes = 0;
};

}  // namespace trimtab
