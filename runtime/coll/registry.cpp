#include "coll/registry.hpp"

#include <vector>

#include "coll/algorithms.hpp"
#include "coll/entry.hpp"
#include "coll/message_preconditions.hpp"
#include "core/text.hpp"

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
    "one node; a rank sends at most 240 bytes in all", [](const Parameters&, const Facts& facts) {
      const Problem& problem = facts.problem;
      const std::size_t blocks = problem.op == Operation::alltoall ? problem.shape.ranks : 1;
      return on_one_node_if(facts, problem.bytes <= inline_bytes / blocks, "a rank sends more than 240 bytes");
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
      return on_one_node_if(facts, facts.element_bytes <= share_bytes(chunk_bytes, facts.problem.shape.ranks),
                            "a chunk is too small to share among the ranks");
    }};

constexpr Precondition attaches{"one node; cross-memory attach is allowed", [](const Parameters&, const Facts& facts) {
                                  return on_one_node_if(facts, facts.cross_memory,
                                                        "cross-memory attach is not allowed");
                                }};

constexpr Precondition maps_gpus{
    "one node, at most 64 ranks; no buffer in pageable host memory; IPC works; an integer, real or complex-sum "
    "reduction",
    [](const Parameters&, const Facts& facts) -> std::string_view {
      if (const std::string_view first = on_one_node(facts); !first.empty()) return first;
      if (facts.problem.memory == MemoryKind::host) return "a buffer is in pageable host memory";
      if (static_cast<std::size_t>(facts.problem.shape.ranks) > max_device_operands) return "there are over 64 ranks";
      if (!facts.reduces_on_device) return "there is no kernel for this reduction";
      return unless(facts.ipc, "a rank cannot use IPC");
    }};
static_assert(max_device_operands == 64);

constexpr Precondition open_mpi_is_right{
    "not a reduction that Open MPI gets wrong", [](const Parameters&, const Facts& facts) {
      return unless(facts.native_is_exact, "Open MPI is known to get this reduction wrong");
    }};

constexpr Precondition open_mpi_is_wrong{
    "a reduction that Open MPI gets wrong", [](const Parameters&, const Facts& facts) {
      return unless(!facts.native_is_exact, "Open MPI gets this reduction right by itself");
    }};

ParameterInfo chunk(std::size_t standard, std::vector<std::size_t> sweep) {
  return {"chunk_bytes",
          &Parameters::chunk_bytes,
          standard,
          kibibyte,
          64 * mebibyte,
          std::move(sweep),
          "bytes that a rank handles in one step"};
}

struct Registry {
  std::vector<AlgorithmInfo> infos;
  std::vector<Entry> entries;
  std::vector<Precondition> preconditions;

  struct Family {
    std::string_view name;
    std::string_view summary;
    Precondition precondition;
    std::vector<ParameterInfo> parameters;
  };

  void add(std::initializer_list<Operation> operations, const Family& family, Entry how) {
    for (const Operation op : operations) {
      infos.push_back({op, family.name, family.summary, family.parameters, how.protocol.carriage != Carriage::none});
      entries.push_back(how);
      preconditions.push_back(family.precondition);
    }
  }
};

void add_protocols(Registry& all) {
  constexpr std::size_t k = kibibyte;
  const auto add = [&](const Registry::Family& family, Task (*fetch)(Rendezvous&), Carriage carriage = Carriage::none) {
    all.add({Operation::p2p}, family, {.protocol = {carriage, fetch}});
  };
  const auto depth = [](std::size_t standard, std::vector<std::size_t> sweep) {
    return ParameterInfo{"depth", &Parameters::depth, standard, 1, 8, std::move(sweep), "chunks in flight"};
  };
  const ParameterInfo kernel{
      "kernel", &Parameters::kernel, 1, 0, 1, {0, 1}, "1 copies by a kernel, 0 by the copy engine where it can"};
  const ParameterInfo staged_chunk = chunk(512 * k, {128 * k, 512 * k, 2048 * k});

  add({"eager", "copied to pinned memory, carried by the message, and copied up", needs::eager}, nullptr,
      Carriage::by_copy);
  add({"eager_kernel", "as eager, by kernels that raise a flag", needs::eager_kernel}, nullptr, Carriage::by_kernel);
  add({"cma", "the receiver reads the source by cross-memory attach", needs::cma}, fetch_by_cma);
  add({"ipc_get", "the receiver maps the source and copies", needs::ipc_get, {kernel}}, fetch_by_ipc_get);
  add({"ipc_put", "the sender maps the destination and copies", needs::ipc_put, {kernel}}, fetch_by_ipc_put);
  add({"ipc_leader", "the lower rank maps the other's buffer and copies", needs::ipc_leader, {kernel}},
      fetch_by_ipc_leader);
  add({"ipc_bounce",
       "chunks through a ring in GPU memory that stays mapped",
       needs::ipc_bounce,
       {chunk(4096 * k, {1024 * k, 4096 * k}), depth(2, {2})}},
      fetch_by_ipc_bounce);
  add({"shared_pipeline",
       "chunks through a shared segment that both ranks pin",
       needs::shared_pipeline,
       {staged_chunk, depth(4, {2, 4})}},
      fetch_by_shared_pipeline);
  add({"pipeline",
       "chunks are copied down, sent by Open MPI and copied up",
       needs::pipeline,
       {staged_chunk, depth(4, {2, 4})}},
      fetch_by_pipeline);
  add({"managed",
       "each side moves managed pages from where they are, with prefetch",
       needs::managed,
       {chunk(1024 * k, {256 * k, 1024 * k, 4096 * k}), depth(4, {4})}},
      fetch_managed);
  add({"compressed",
       "as pipeline, with a lossless codec",
       needs::compressed,
       {chunk(1024 * k, {256 * k, 1024 * k, 4096 * k}), depth(4, {4})}},
      fetch_compressed);
  add({"native", "Open MPI moves the program's own buffers", needs::native}, fetch_natively, Carriage::native);
}

Registry make_registry() {
  using enum Operation;
  using enum Substrate;
  constexpr std::size_t k = kibibyte;
  const ParameterInfo radix{"radix", &Parameters::radix, 4, 2, 64, {2, 4, 8}, "children per level, plus one"};
  const ParameterInfo nontemporal{
      "nontemporal", &Parameters::nontemporal, 0, 0, 1, {0, 1}, "1 writes the result past the caches"};
  const ParameterInfo small_chunk = chunk(64 * k, {64 * k});
  const ParameterInfo shared_chunk = chunk(256 * k, {64 * k, 256 * k, 1024 * k});

  const auto in_line = "the payload travels in the flag's cache line";
  const auto flat = "the root gathers from every rank, then releases them";
  const auto tree = "gather and release over a k-nomial tree";
  const auto chunks = "every rank offers a chunk in shared memory, then reads all others";
  const auto cma = "a single copy by cross-memory attach";
  const auto leader = "one rank per GPU runs one kernel over all ranks' buffers";
  const auto slices = "every rank runs a kernel over its slice of all ranks' buffers";

  Registry all;
  all.add({barrier}, {"inline", "every rank reads every flag", one_node}, {host, barrier_inline});
  all.add({bcast}, {"inline", in_line, fits_inline}, {host, bcast_inline});
  all.add({reduce, allreduce}, {"inline", in_line, fits_inline}, {host, reduce_inline});
  all.add({allgather}, {"inline", in_line, fits_inline}, {host, allgather_inline});
  all.add({alltoall}, {"inline", in_line, fits_inline}, {host, alltoall_inline});
  all.add({barrier}, {"flat", flat, one_node}, {host, gather_release_flat});
  all.add({barrier}, {"tree", tree, one_node, {radix}}, {host, gather_release_tree});
  all.add({reduce, allreduce}, {"flat", flat, element_fits_chunk, {small_chunk}},
          {host, gather_release_flat, false, "flat"});
  all.add({reduce, allreduce}, {"tree", tree, element_fits_chunk, {small_chunk, radix}},
          {host, gather_release_tree, false, "tree"});
  all.add({reduce, allreduce},
          {"direct", "every rank that needs the result reduces all inputs itself", element_fits_chunk, {small_chunk}},
          {host, reduce_direct, false, "flat"});
  all.add({reduce, allreduce},
          {"slices",
           "pipelined chunks, of which each rank reduces one slice",
           chunk_has_a_share_per_rank,
           {shared_chunk, nontemporal}},
          {host, reduce_slices, false, "flat"});
  all.add({bcast},
          {"eager",
           "the root copies to shared memory and does not wait",
           one_node,
           {chunk(32 * k, {8 * k, 32 * k, 128 * k}), nontemporal}},
          {host, bcast_eager});
  all.add({allgather}, {"chunks", chunks, one_node, {chunk(64 * k, {16 * k, 64 * k, 256 * k}), nontemporal}},
          {host, allgather_chunks});
  all.add({alltoall}, {"chunks", chunks, chunk_has_a_share_per_rank, {shared_chunk, nontemporal}},
          {host, alltoall_chunks});
  all.add({bcast}, {"cma", cma, attaches}, {host, bcast_cma});
  all.add({reduce, allreduce}, {"cma", cma, attaches, {chunk(64 * k, {64 * k, 256 * k})}}, {host, reduce_cma, true});
  all.add({allgather}, {"cma", cma, attaches}, {host, allgather_cma});
  all.add({alltoall}, {"cma", cma, attaches}, {host, alltoall_cma, true});
  all.add({bcast, reduce, allreduce, allgather}, {"ipc_leader", leader, maps_gpus}, {gpu, ipc_leader});
  all.add({alltoall}, {"ipc_leader", leader, maps_gpus}, {gpu, ipc_leader, true});
  all.add({bcast, reduce, allreduce, allgather}, {"ipc_slices", slices, maps_gpus}, {gpu, ipc_slices});
  all.add({alltoall}, {"ipc_slices", slices, maps_gpus}, {gpu, ipc_slices, true});
  all.add({barrier, bcast, reduce, allreduce, allgather, alltoall},
          {"native", "Open MPI's own collective", open_mpi_is_right}, {native});
  all.add({reduce, allreduce},
          {"native_exact", "Open MPI's collective with trimtab's reduction loop", open_mpi_is_wrong}, {native_exact});
  add_protocols(all);
  return all;
}

// Never destroyed, because MPI may be called from exit handlers.
const Registry& registry() {
  static const Registry& all = *new Registry{make_registry()};
  return all;
}

}  // namespace

Catalogue catalogue() { return registry().infos; }

const Entry& entry(std::size_t algorithm) { return registry().entries[algorithm]; }

std::string_view obstacle(const Choice& choice, const Facts& facts) {
  return registry().preconditions[choice.algorithm].obstacle(choice.parameters, facts);
}

std::string_view preconditions(std::size_t algorithm) { return registry().preconditions.at(algorithm).text; }

}  // namespace trimtab
