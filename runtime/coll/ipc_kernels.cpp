// Any collective as one kernel over all ranks' buffers, mapped by IPC. The message is cut into one slice per worker,
// and each worker moves or reduces its slice from every input to every output. Each byte is read and written once.
//
// `ipc_slices` makes every rank a worker. `ipc_leader` has one per GPU, which spares a time-sliced GPU the hand-over
// from one process to the next.
#include <array>

#include "coll/algorithms.hpp"

namespace trimtab {
namespace {

// Slices start on the boundaries of a GPU's widest memory transactions.
constexpr std::size_t slice_unit_bytes = 256;

using IsWorker = bool (*)(const Team& team, int rank);

bool leads_its_gpu(const Team& team, int rank) {
  const std::uint64_t gpu = team.intent(rank)->gpu;
  for (int earlier = 0; earlier < rank; ++earlier) {
    if (team.intent(earlier)->gpu == gpu) return false;
  }
  return true;
}

Piece own_slice(const Team& team, const Call& call, IsWorker is_worker) {
  if (!is_worker(team, team.rank())) return {};
  std::size_t workers = 0;
  std::size_t index = 0;
  for (int rank = 0; rank < team.size(); ++rank) {
    if (rank == team.rank()) index = workers;
    if (is_worker(team, rank)) ++workers;
  }
  return Pieces::shares(call.bytes, workers, slice_unit_bytes)[index];
}

// One slice of all inputs and outputs, as this process addresses them.
class MappedSlice {
 public:
  MappedSlice(const Team& team, const Call& call, Piece slice)
      : call_{call}, mappings_{*call.ipc, *call.device}, bytes_{slice.bytes} {
    for (int rank = 0; rank < team.size(); ++rank) {
      const auto theirs = team.get<Exported>(rank);
      const auto map = [&](const IpcBuffer& buffer) { return mappings_.map(team.node_rank(rank), buffer); };
      const bool own = rank == team.rank();
      if (theirs.input) inputs_[input_count_++] = (own ? call.input : map(theirs.input)) + slice.offset;
      if (theirs.output) outputs_[output_count_++] = (own ? call.output : map(theirs.output)) + slice.offset;
    }
  }

  void launch() const {
    const auto inputs = std::span{inputs_}.first(input_count_);
    const auto outputs = std::span{outputs_}.first(output_count_);
    if (reduces(call_.op)) {
      call_.device->reduce({inputs, outputs, bytes_, call_.reduction->arithmetic.value_or(Arithmetic{})});
    } else if (!outputs.empty()) {
      const std::size_t source_stride = call_.op == Operation::alltoall ? call_.bytes : 0;
      call_.device->exchange({inputs, outputs, bytes_, source_stride, call_.bytes});
    }
  }

 private:
  const Call& call_;
  Ipc::Mappings mappings_;
  std::size_t bytes_;
  std::array<const std::byte*, max_device_operands> inputs_{};
  std::array<std::byte*, max_device_operands> outputs_{};
  std::size_t input_count_ = 0;
  std::size_t output_count_ = 0;
};

Task run_workers(Team& team, const Call& call, IsWorker is_worker) {
  constexpr Team::Step published = 1;
  constexpr Team::Step mapped = 2;
  constexpr Team::Step done = 3;

  team.put(*call.exported);
  const Piece slice = own_slice(team, call, is_worker);
  if (slice.bytes > 0) {
    team.signal(published);
    co_await team.wait_all(published);
    const MappedSlice operands{team, call, slice};
    team.signal(mapped);
    co_await team.wait_all(mapped);  // nothing is written until no worker can withdraw any more
    operands.launch();
    co_await finished(*call.device);
  }
  team.signal(done);
  co_await team.wait_all(done);
}

}  // namespace

Task ipc_leader(Team& team, const Call& call) { return run_workers(team, call, leads_its_gpu); }

Task ipc_slices(Team& team, const Call& call) {
  return run_workers(team, call, [](const Team& /*team*/, int /*rank*/) { return true; });
}

}  // namespace trimtab
