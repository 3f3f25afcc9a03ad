// Reduce and Allreduce in pipelined chunks, each rank reducing one slice of every chunk: about 2n bytes read from peers
// per rank, whatever p is, in one step per chunk plus one.
//
// In step s a rank offers chunk s and reduces its slice of chunk s - 1, whose result all then collect. Chunks
// alternate between two buffers. A rank does not offer its own slice; the reduced slice takes that place.
#include "coll/algorithms.hpp"

namespace trimtab {
namespace {

class Slicing {
 public:
  Slicing(const Team& team, const Call& call)
      : ranks_{static_cast<std::size_t>(team.size())},
        slices_{even_slices(team, call)},
        stride_{slices_.largest_bytes()},
        chunks_{divide_up(slices_.count(), ranks_)} {}

  [[nodiscard]] std::size_t chunks() const { return chunks_; }
  [[nodiscard]] std::size_t lease_bytes() const { return std::min<std::size_t>(chunks_, 2) * ranks_ * stride_; }
  // The ranks below this have a slice of the chunk.
  [[nodiscard]] int owners(std::size_t chunk) const {
    return static_cast<int>(std::min(ranks_, slices_.count() - chunk * ranks_));
  }
  // Where the slice that `owner` reduces lies in the call's data, and in each rank's buffer.
  [[nodiscard]] Piece slice(std::size_t chunk, int owner) const { return slices_[chunk * ranks_ + owner]; }
  [[nodiscard]] std::size_t place(std::size_t chunk, int owner) const { return (chunk % 2 * ranks_ + owner) * stride_; }

 private:
  static Pieces even_slices(const Team& team, const Call& call) {
    const std::size_t unit_bytes = cut_unit_bytes(*call.reduction);
    const std::size_t chunk_bytes = usable_chunk_bytes(call.parameters, team.node().largest_lease_bytes());
    const std::size_t largest_bytes = round_down(share_bytes(chunk_bytes, team.size()), unit_bytes);
    const std::size_t chunks = divide_up(call.bytes, largest_bytes * team.size());
    return Pieces::shares(call.bytes, chunks * team.size(), unit_bytes);
  }

  std::size_t ranks_;
  Pieces slices_;
  std::size_t stride_;
  std::size_t chunks_;
};

void offer(Team& team, const Call& call, const Slicing& slicing, std::size_t chunk) {
  for (const RankRange owners : {RankRange{0, team.rank()}, RankRange{team.rank() + 1, team.size()}}) {
    if (owners.size() == 0) continue;
    const std::size_t begin = slicing.slice(chunk, owners.begin).offset;
    const std::size_t end = slicing.slice(chunk, owners.end).offset;
    copy_to_shared(team.buffer() + slicing.place(chunk, owners.begin), call.input + begin, end - begin);
  }
}

void reduce_own_slice(Team& team, const Call& call, const Slicing& slicing, std::size_t chunk) {
  const Piece slice = slicing.slice(chunk, team.rank());
  const std::size_t place = slicing.place(chunk, team.rank());
  if (slice.bytes == 0) return;
  const auto sources = team.buffers({0, team.size()}, place, slice.bytes);
  sources[team.rank()] = call.input + slice.offset;
  call.reduction->fold(sources, team.buffer() + place, slice.bytes);
}

void collect(Team& team, const Call& call, const Slicing& slicing, std::size_t chunk) {
  const int owners = slicing.owners(chunk);
  const auto results = team.pointers();
  for (int owner = 0; owner < owners; ++owner) {
    results[owner] = team.lease_of(owner) + slicing.place(chunk, owner);
    prefetch_head(results[owner], slicing.slice(chunk, owner).bytes);
  }
  for (int distance = 0; distance < team.size(); ++distance) {
    const int owner = team.ahead(distance);
    if (owner >= owners) continue;
    const Piece slice = slicing.slice(chunk, owner);
    call.deliver(slice.offset, results[owner], slice.bytes);
  }
}

}  // namespace

Task reduce_slices(Team& team, const Call& call) {
  const Slicing slicing{team, call};
  const std::size_t chunks = slicing.chunks();
  co_await team.lease(slicing.lease_bytes());

  for (std::size_t step = 0; step <= chunks; ++step) {
    if (step < chunks) offer(team, call, slicing, step);
    if (step > 0) reduce_own_slice(team, call, slicing, step - 1);
    team.signal(step + 1);
    if (step == chunks && call.output == nullptr) co_return;
    co_await team.wait_all(step + 1);
    if (step > 0 && call.output != nullptr) collect(team, call, slicing, step - 1);
  }
}

}  // namespace trimtab
