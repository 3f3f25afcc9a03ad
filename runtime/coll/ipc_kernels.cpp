// Any collective by kernels over all ranks' buffers, mapped by IPC. Each block is cut into one slice per worker, and
// each worker moves or reduces its slices from every input to every output in one launch. Where each rank's result is a
// reduction of its own, as in a reduce-scatter or a scan, the workers share out the results instead, one launch each.
//
// `ipc_slices` makes every rank a worker. `ipc_leader` has one per GPU, which spares a time-sliced GPU the hand-over
// from one process to the next. `ipc_fan_out` is that for an allgatherv of large blocks: it pays a launch for each, to
// read it only once.
#include <array>
#include <numeric>
#include <vector>

#include "coll/algorithms.hpp"
#include "coll/directory.hpp"

namespace trimtab {
namespace {

// Slices start on the boundaries of a GPU's widest memory transactions.
constexpr std::size_t slice_unit_bytes = 256;

using IsWorker = bool (*)(const Team& team, int rank);

bool has_gpu(const Team& team, int rank) { return team.intent(rank)->gpu != 0; }

bool leads_its_gpu(const Team& team, int rank) {
  const std::uint64_t gpu = team.intent(rank)->gpu;
  for (int earlier = 0; earlier < rank; ++earlier) {
    if (team.intent(earlier)->gpu == gpu) return false;
  }
  return gpu != 0;
}

bool has_results_of_its_own(Operation op) { return reduce_scatters(op) || scans(op); }

// A worker's place among the workers.
struct WorkShare {
  int index = 0;
  int workers = 0;

  WorkShare(const Team& team, IsWorker is_worker) {
    for (int rank = 0; rank < team.size(); ++rank) {
      if (rank == team.rank()) index = workers;
      if (is_worker(team, rank)) ++workers;
    }
  }

  [[nodiscard]] Piece slice_of(std::size_t bytes, const Call& call) const {
    if (workers == 1) return {0, bytes};
    const std::size_t unit_bytes = std::lcm(slice_unit_bytes, reduces(call.op) ? call.reduction->element_bytes : 1);
    return bytes == 0 ? Piece{} : Pieces::shares(bytes, workers, unit_bytes)[index];
  }

  // A shorter block has shorter slices, and may have more of them than the largest.
  [[nodiscard]] bool may_have_work(const Call& call) const {
    if (has_results_of_its_own(call.op)) return true;
    return varies(call.op) ? index * slice_unit_bytes < call.bytes : slice_of(call.bytes, call).bytes > 0;
  }
};

// All inputs and outputs, as this process addresses them.
class MappedBuffers {
 public:
  MappedBuffers(const Team& team, const Call& call, const Directory<Exported>& directory)
      : call_{call}, directory_{directory}, flow_{call.flow(team.size())}, mappings_{*call.ipc, *call.device} {
    for (int rank = 0; rank < team.size(); ++rank) {
      const Exported theirs = directory.note_of(rank);
      const auto map = [&](const IpcBuffer& buffer) { return mappings_.map(team.node_rank(rank), buffer); };
      const bool own = rank == team.rank();
      if (theirs.input) inputs_[rank] = own ? call.input : map(theirs.input);
      if (theirs.output) outputs_[rank] = own ? call.output : map(theirs.output);
    }
  }

  void launch(WorkShare share, bool fans_out) const {
    if (has_results_of_its_own(call_.op)) {
      for (int rank = share.index; rank < flow_.ranks; rank += share.workers) reduce_for(rank);
    } else if (fans_out) {
      for (int sender = 0; sender < flow_.ranks; ++sender) fan_out(sender, share);
    } else if (varies(call_.op) || splits_input(call_.op) || gathers(call_.op)) {
      move_blocks(share);
    } else {
      launch_on_all(share.slice_of(call_.bytes, call_));
    }
  }

 private:
  template <typename Pointer>
  using ByRank = std::array<Pointer, max_device_operands>;

  // Those of `ranks` that are not null, from `offset`.
  template <typename Pointer>
  static std::span<const Pointer> present(const ByRank<Pointer>& all, RankRange ranks, std::size_t offset,
                                          ByRank<Pointer>& room) {
    std::size_t count = 0;
    for (int rank = ranks.begin; rank < ranks.end; ++rank) {
      if (all[rank] != nullptr) room[count++] = all[rank] + offset;
    }
    return std::span{room}.first(count);
  }

  [[nodiscard]] Arithmetic arithmetic() const { return call_.reduction->arithmetic.value_or(Arithmetic{}); }

  void launch_on_all(Piece slice) const {
    ByRank<const std::byte*> input_room{};
    ByRank<std::byte*> output_room{};
    const auto inputs = present(inputs_, {0, flow_.ranks}, slice.offset, input_room);
    const auto outputs = present(outputs_, {0, flow_.ranks}, slice.offset, output_room);
    if (reduces(call_.op)) {
      call_.device->reduce({inputs, outputs, slice.bytes, arithmetic()});
    } else if (!outputs.empty()) {
      call_.device->exchange({inputs, outputs, slice.bytes, call_.bytes});
    }
  }

  void reduce_for(int rank) const {
    const Piece block = call_.sent[rank];
    if (block.bytes == 0 || outputs_[rank] == nullptr) return;
    ByRank<const std::byte*> room{};
    call_.device->reduce({present(inputs_, flow_.sources_of(rank), block.offset, room),
                          {&outputs_[rank], 1},
                          block.bytes,
                          arithmetic()});
  }

  void fan_out(int sender, WorkShare share) const {
    ByRank<std::byte*> places{};
    Piece slice;
    for (int receiver = 0; receiver < flow_.ranks; ++receiver) {
      const Passage block = directory_.passage(sender, receiver);
      slice = share.slice_of(block.bytes, call_);
      places[receiver] = outputs_[receiver] + block.output_offset + slice.offset;
    }
    if (slice.bytes == 0) return;
    const std::byte* const source = inputs_[sender] + slice.offset;
    call_.device->exchange({{&source, 1}, std::span{places}.first(flow_.ranks), slice.bytes});
  }

  void move_blocks(WorkShare share) const {
    std::vector<Transfer> transfers;
    transfers.reserve(static_cast<std::size_t>(flow_.ranks) * (has_root(flow_.op) ? 1 : flow_.ranks));
    for (int receiver = 0; receiver < flow_.ranks; ++receiver) {
      const RankRange senders = flow_.sources_of(receiver);
      for (int sender = senders.begin; sender < senders.end; ++sender) {
        if (sender == receiver && outputs_[receiver] == nullptr) continue;
        const Passage block = directory_.passage(sender, receiver);
        const Piece slice = share.slice_of(block.bytes, call_);
        if (slice.bytes == 0) continue;
        std::byte* const to = outputs_[receiver] + block.output_offset + slice.offset;
        const std::byte* const from = inputs_[sender] + block.input_offset + slice.offset;
        if (to != from) transfers.push_back({{to}, {const_cast<std::byte*>(from)}, slice.bytes});
      }
    }
    if (!transfers.empty()) call_.device->transfer(transfers);
  }

  const Call& call_;
  const Directory<Exported>& directory_;
  Flow flow_;
  Ipc::Mappings mappings_;
  ByRank<const std::byte*> inputs_{};
  ByRank<std::byte*> outputs_{};
};

Task run_workers(Team& team, const Call& call, IsWorker is_worker, bool fans_out = false) {
  constexpr Team::Step published = 1;
  constexpr Team::Step mapped = 2;
  constexpr Team::Step done = 3;

  Directory<Exported> directory{team, call};
  co_await directory.publish(*call.exported);
  const WorkShare share{team, is_worker};
  if (is_worker(team, team.rank()) && share.may_have_work(call)) {
    team.signal(published);
    co_await team.wait_all(published);
    const MappedBuffers buffers{team, call, directory};
    team.signal(mapped);
    co_await team.wait_all(mapped);  // nothing is written until no worker can withdraw any more
    buffers.launch(share, fans_out);
    co_await finished(*call.device);
  }
  team.signal(done);
  co_await team.wait_all(done);
}

}  // namespace

Task ipc_leader(Team& team, const Call& call) { return run_workers(team, call, leads_its_gpu); }

Task ipc_fan_out(Team& team, const Call& call) { return run_workers(team, call, leads_its_gpu, true); }

Task ipc_slices(Team& team, const Call& call) { return run_workers(team, call, has_gpu); }

}  // namespace trimtab
