// The registry's algorithms within a node.
#include "coll/algorithms.hpp"
#include "coll/cells.hpp"
#include "coll/registration.hpp"

namespace trimtab {
namespace {

std::string_view on_one_node(const Facts& facts) {
  if (facts.problem.shape.nodes > 1) return "the ranks are on several nodes";
  return unless(facts.shared_memory, "the communicator has no shared memory");
}

std::string_view on_one_node_if(const Facts& facts, bool holds, std::string_view obstacle) {
  const std::string_view first = on_one_node(facts);
  return first.empty() ? unless(holds, obstacle) : first;
}

constexpr Precondition one_node{"one node", [](const Parameters&, const Facts& facts) { return on_one_node(facts); }};

constexpr Precondition fits_inline{
    "one node; a rank sends at most 240 bytes in all, with 8 for each private count",
    [](const Parameters&, const Facts& facts) {
      const Problem& problem = facts.problem;
      const std::size_t cell_bytes = cell_header_bytes(problem.op) + std::min(problem.bytes, inline_bytes + 1);
      return on_one_node_if(facts, cell_count(problem.op, problem.shape.ranks) * cell_bytes <= inline_bytes,
                            "a rank sends more than 240 bytes");
    }};
static_assert(inline_bytes == 240);

constexpr Precondition element_fits_chunk{
    "one node; an element fits a chunk", [](const Parameters& parameters, const Facts& facts) {
      return on_one_node_if(facts, facts.element_bytes <= usable_chunk_bytes(parameters, facts.largest_lease_bytes),
                            "an element is larger than a chunk");
    }};

constexpr Precondition chunk_has_a_share_per_rank{
    "one node; a chunk holds a cache line, and an element, per rank",
    [](const Parameters& parameters, const Facts& facts) {
      const std::size_t chunk_bytes = usable_chunk_bytes(parameters, facts.largest_lease_bytes);
      const std::size_t least_bytes = round_up(facts.element_bytes, cache_line_bytes) * facts.problem.shape.ranks;
      return on_one_node_if(facts, least_bytes <= chunk_bytes, "a chunk is too small to share among the ranks");
    }};

constexpr Precondition element_fits_ring{
    "one node; an element fits a chunk, and three for each rank fit a quarter of a rank's shared memory",
    [](const Parameters& parameters, const Facts& facts) {
      const std::size_t least_bytes = round_up(facts.element_bytes, cache_line_bytes);
      const bool fits = least_bytes <= parameters.chunk_bytes &&
                        least_bytes * chain_places(facts.problem.shape.ranks) <= facts.largest_lease_bytes;
      return on_one_node_if(facts, fits, "an element is larger than a chunk");
    }};

constexpr Precondition element_fits_payload{
    "one node; an element has at most 232 bytes", [](const Parameters&, const Facts& facts) {
      return on_one_node_if(facts, facts.element_bytes <= stream_payload_bytes, "an element has over 232 bytes");
    }};
static_assert(stream_payload_bytes == 232);

constexpr Precondition attaches{"one node; cross-memory attach is allowed", [](const Parameters&, const Facts& facts) {
                                  return on_one_node_if(facts, facts.cross_memory,
                                                        "cross-memory attach is not allowed");
                                }};

constexpr Precondition maps_gpus{
    "one node, at most 64 ranks; no buffer in pageable host memory; IPC works; no user operation",
    [](const Parameters&, const Facts& facts) -> std::string_view {
      if (const std::string_view first = on_one_node(facts); !first.empty()) return first;
      if (facts.problem.memory == MemoryKind::host) return "a buffer is in pageable host memory";
      if (static_cast<std::size_t>(facts.problem.shape.ranks) > max_device_operands) return "there are over 64 ranks";
      if (!facts.reduces_on_device) return "there is no kernel for this reduction";
      return unless(facts.ipc, "a rank cannot use IPC");
    }};
static_assert(max_device_operands == 64);

void add_shared_memory_algorithms(Registry& all) {
  using enum Operation;
  constexpr Substrate host = Substrate::host;
  constexpr std::size_t k = kibibyte;
  const ParameterInfo radix{"radix", &Parameters::radix, 4, 2, 64, {2, 4, 8}, "children per level, plus one"};
  const ParameterInfo nontemporal{
      "nontemporal", &Parameters::nontemporal, 0, 0, 1, {0, 1}, "1 writes the result past the caches"};
  const ParameterInfo small_chunk = chunk_parameter(64 * k, {64 * k});
  const ParameterInfo shared_chunk = chunk_parameter(256 * k, {64 * k, 256 * k, 1024 * k});
  const ParameterInfo streamed_chunk = chunk_parameter(32 * k, {8 * k, 32 * k, 128 * k});

  const auto flat = "the root gathers from every rank, then releases them";
  const auto tree = "gather and release over a k-nomial tree";
  const auto direct = "every rank that needs a result reduces all inputs itself";
  const auto chunks = "every rank offers a chunk in shared memory, then reads all others";
  const auto spreads = "the root copies to shared memory and does not wait";
  const auto collects = "the ranks copy to shared memory and do not wait for the root";

  all.add({barrier}, {"inline", "every rank reads every flag", one_node}, {host, barrier_inline});
  for (const Operation op : std::span{collectives}.subspan(1)) {
    all.add({op}, {"inline", "the payload travels in the flag's cache line", fits_inline}, {host, exchange_inline});
  }
  all.add({barrier}, {"flat", flat, one_node}, {host, gather_release_flat});
  all.add({barrier}, {"tree", tree, one_node, {radix}}, {host, gather_release_tree});
  all.add({reduce, allreduce, reduce_scatter, reduce_scatter_block}, {"flat", flat, element_fits_chunk, {small_chunk}},
          {host, gather_release_flat, false, "flat"});
  all.add({reduce, allreduce}, {"tree", tree, element_fits_chunk, {small_chunk, radix}},
          {host, gather_release_tree, false, "tree"});
  all.add({reduce, allreduce}, {"direct", direct, element_fits_chunk, {small_chunk}},
          {host, exchange_chunks, false, "flat"});
  all.add({scan, exscan}, {"direct", direct, element_fits_chunk, {small_chunk}},
          {host, exchange_chunks, false, "chain"});
  all.add({reduce, allreduce},
          {"slices",
           "pipelined chunks, of which each rank reduces one slice",
           chunk_has_a_share_per_rank,
           {shared_chunk, nontemporal}},
          {host, reduce_slices, false, "flat"});
  all.add({reduce, allreduce},
          {"chain",
           "a running result passes from rank to rank, in chunks",
           element_fits_ring,
           {chunk_parameter(16 * k, {4 * k, 16 * k, 32 * k}), nontemporal}},
          {host, reduce_chain, false, "flat"});
  all.add({bcast}, {"eager", spreads, one_node, {streamed_chunk, nontemporal}}, {host, spread_eagerly});
  all.add({scatter, scatterv}, {"eager", spreads, chunk_has_a_share_per_rank, {shared_chunk}}, {host, spread_eagerly});
  all.add({gather, gatherv}, {"eager", collects, one_node, {streamed_chunk, nontemporal}}, {host, collect_eagerly});
  all.add({reduce}, {"eager", collects, element_fits_payload, {streamed_chunk}}, {host, collect_eagerly});
  all.add(
      {scan, exscan},
      {"chain", "each rank extends the prefix of the one before, in chunks", element_fits_payload, {streamed_chunk}},
      {host, scan_chain});
  all.add({allgather, allgatherv},
          {"chunks", chunks, one_node, {chunk_parameter(64 * k, {16 * k, 64 * k, 256 * k}), nontemporal}},
          {host, exchange_chunks});
  all.add({alltoall, alltoallv, alltoallw}, {"chunks", chunks, chunk_has_a_share_per_rank, {shared_chunk, nontemporal}},
          {host, exchange_chunks});
  all.add({reduce_scatter, reduce_scatter_block}, {"chunks", chunks, chunk_has_a_share_per_rank, {shared_chunk}},
          {host, exchange_chunks, false, "flat"});
}

void add_single_copy_algorithms(Registry& all) {
  using enum Operation;
  constexpr Substrate host = Substrate::host;
  const auto cma = "a single copy by cross-memory attach";
  all.add({bcast}, {"cma", cma, attaches}, {host, bcast_cma});
  all.add({reduce, allreduce, reduce_scatter, reduce_scatter_block},
          {"cma", cma, attaches, {chunk_parameter(64 * kibibyte, {64 * kibibyte, 256 * kibibyte})}},
          {host, reduce_cma, true});
  all.add({allgather, allgatherv, scatter, scatterv}, {"cma", cma, attaches}, {host, pull_cma});
  all.add({alltoall, alltoallv, alltoallw}, {"cma", cma, attaches}, {host, pull_cma, true});
  all.add({alltoall, alltoallv, alltoallw},
          {"cma_push", "a single copy by cross-memory attach, which the sender makes", attaches},
          {host, push_cma, true});
  all.add({gather, gatherv}, {"cma", cma, attaches}, {host, gather_cma});

  for (const Operation op : std::span{collectives}.subspan(1)) {
    const bool overwrites_input = transposes(op) || scans(op);
    all.add({op}, {"ipc_leader", "one rank per GPU runs a kernel over all ranks' buffers", maps_gpus},
            {Substrate::gpu, ipc_leader, overwrites_input});
    all.add({op}, {"ipc_slices", "every rank runs a kernel over its slice of all ranks' buffers", maps_gpus},
            {Substrate::gpu, ipc_slices, overwrites_input});
  }
  all.add({Operation::allgatherv},
          {"ipc_fan_out", "as ipc_leader, with a kernel for each block that reads it only once", maps_gpus},
          {Substrate::gpu, ipc_fan_out});
  const ParameterInfo kernel{"kernel", &Parameters::kernel, 1, 0, 1, {0, 1}, "1 copies by a kernel, 0 by the driver"};
  for (const Operation op : {allgatherv, alltoall, alltoallv, alltoallw, gather, gatherv, scatter, scatterv}) {
    all.add({op}, {"ipc_blocks", "every rank copies its own blocks", maps_gpus, {kernel}},
            {Substrate::gpu, ipc_blocks, transposes(op)});
  }
}

}  // namespace

void add_node_algorithms(Registry& all) {
  add_shared_memory_algorithms(all);
  add_single_copy_algorithms(all);
}

}  // namespace trimtab
