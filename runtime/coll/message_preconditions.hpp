// What each point-to-point protocol needs. Only the registry includes this.
#pragma once

#include <algorithm>
#include <string_view>

#include "coll/precondition.hpp"

namespace trimtab::needs {

using Obstacle = std::string_view (*)(const Facts& facts);

template <Obstacle... Each>
std::string_view first_of(const Parameters& /*parameters*/, const Facts& facts) {
  std::string_view obstacle;
  static_cast<void>(((obstacle = Each(facts)).empty() && ...));
  return obstacle;
}

inline std::string_view carried(const Facts& facts) {
  if (facts.problem.bytes > std::max(facts.eager_limit_bytes, always_carried_bytes)) {
    return "the message is larger than TRIMTAB_EAGER_BYTES";
  }
  return unless(!facts.announced, "the sender did not carry the data");
}

inline std::string_view large(const Facts& facts) {
  return unless(facts.problem.bytes > always_carried_bytes, "a message of up to 4K carries its data");
}
static_assert(always_carried_bytes == 4096);

inline std::string_view large_or_announced(const Facts& facts) { return facts.announced ? "" : large(facts); }

inline std::string_view near(const Facts& facts) {
  return unless(facts.problem.peer != Locality::remote, "the peer is on another node");
}

inline std::string_view far(const Facts& facts) {
  return unless(facts.problem.peer == Locality::remote, "the peer is on the same node");
}

inline std::string_view on_host(const Facts& facts) {
  return unless(cpu_can_access(facts.problem.memory) && cpu_can_access(facts.problem.to),
                "a buffer is in managed or device memory");
}

inline std::string_view attachable(const Facts& facts) {
  if (!facts.cross_memory) return "cross-memory attach is not allowed";
  return unless(!facts.problem.gaps, "a buffer has gaps");
}

inline std::string_view mappable(const Facts& facts) {
  if (facts.problem.memory == MemoryKind::host || facts.problem.to == MemoryKind::host) {
    return "a buffer is in pageable host memory";
  }
  return unless(facts.ipc, "a rank cannot use IPC");
}

inline std::string_view exported_source(const Facts& facts) {
  if (facts.problem.memory != MemoryKind::device) return "the source is not device memory";
  return unless(facts.source_exported, "IPC cannot export the source");
}

inline std::string_view exported_destination(const Facts& facts) {
  if (facts.problem.to != MemoryKind::device) return "the destination is not device memory";
  return unless(facts.destination_exported, "IPC cannot export the destination");
}

inline std::string_view kernels(const Facts& facts) { return unless(facts.kernels, "a GPU has no kernels"); }

inline std::string_view segment(const Facts& facts) {
  return unless(facts.shared_memory, "the ranks have no shared memory");
}

inline std::string_view managed_buffer(const Facts& facts) {
  return unless(facts.problem.memory == MemoryKind::managed || facts.problem.to == MemoryKind::managed,
                "neither buffer is managed memory");
}

inline std::string_view floats(const Facts& facts) {
  return unless(facts.floats, "the data is not all floats or all doubles");
}

inline std::string_view open_mpi_reaches(const Facts& facts) {
  return unless(facts.cuda_aware || on_host(facts).empty(), "Open MPI is not CUDA-aware");
}

inline constexpr Precondition eager{"at most TRIMTAB_EAGER_BYTES; chosen by the sender", first_of<carried>};
inline constexpr Precondition eager_kernel{"at most TRIMTAB_EAGER_BYTES; chosen by the sender; kernels",
                                           first_of<carried, kernels>};
inline constexpr Precondition cma{
    "over 4K; one node; host or pinned buffers without gaps; cross-memory attach is allowed",
    first_of<near, on_host, large, attachable>};
inline constexpr Precondition ipc_get{
    "over 4K; one node; IPC can export the source; the destination is not pageable host memory",
    first_of<near, exported_source, mappable, large>};
inline constexpr Precondition ipc_put{
    "over 4K; one node; IPC can export the destination; the source is not pageable host memory",
    first_of<near, exported_destination, mappable, large>};
inline constexpr Precondition ipc_leader{"over 4K; one node; IPC can export both buffers",
                                         first_of<near, exported_source, exported_destination, mappable, large>};
inline constexpr Precondition ipc_bounce{"over 4K; one node; IPC works; no buffer in pageable host memory",
                                         first_of<near, mappable, large>};
inline constexpr Precondition shared_pipeline{"over 4K; one node", first_of<near, segment, large>};
inline constexpr Precondition pipeline{"over 4K", first_of<large_or_announced>};
inline constexpr Precondition managed{"over 4K; a buffer in managed memory", first_of<managed_buffer, large>};
inline constexpr Precondition compressed{"over 4K; two nodes; floats or doubles", first_of<far, floats, large>};
inline constexpr Precondition native{"host or pinned buffers, or a CUDA-aware Open MPI", first_of<open_mpi_reaches>};

}  // namespace trimtab::needs
