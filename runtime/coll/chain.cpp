// Reduce and Allreduce by a running result that passes from rank to rank in shared memory, chunk by chunk. One transfer
// brings a rank both a line's data and the right to write it, so 2n bytes cross between cores where `slices` moves 3n.
//
// The chunks lie in a ring in rank 0's lease, which each rank writes once the one before has signalled. In step s a
// rank adds to chunk s, signals, and collects chunk s - lag, which the last rank has finished.
#include <array>

#include "coll/algorithms.hpp"

namespace trimtab {
namespace {

void add_own_part(const Team& team, const Call& call, Piece chunk, std::byte* place) {
  const std::byte* const own = call.input + chunk.offset;
  if (team.rank() == 0) {
    copy_to_shared(place, own, chunk.bytes);
    return;
  }
  // Reading a line first would fetch it twice.
  const Pieces runs{chunk.bytes, round_up(16 * cache_line_bytes, call.reduction->element_bytes)};
  claim_lines(place, runs[0].bytes);
  for (std::size_t index = 0; index < runs.count(); ++index) {
    const Piece run = runs[index];
    const Piece next = runs[index + 1];
    claim_lines(place + next.offset, next.bytes);
    const std::array<const std::byte*, 2> sources{place + run.offset, own + run.offset};
    call.reduction->fold(sources, place + run.offset, run.bytes);
  }
}

}  // namespace

Task reduce_chain(Team& team, const Call& call) {
  const int rank = team.rank();
  const int last = team.size() - 1;
  const std::size_t lag = chain_lag(team.size());
  const std::size_t room_bytes =
      round_down(std::min(call.parameters.chunk_bytes, team.node().largest_lease_bytes() / chain_places(team.size())),
                 cache_line_bytes);
  const Pieces chunks{call.bytes, round_down(room_bytes, cut_unit_bytes(*call.reduction))};
  const std::size_t count = chunks.count();
  const std::size_t places = std::min(count, chain_places(team.size()));
  const std::size_t stride = round_up(chunks.largest_bytes(), cache_line_bytes);
  if (rank == 0) co_await team.lease(places * stride);

  // Once the last rank has signalled chunk c, all have collected chunk c - lag - 1, whose place rank 0 fills next.
  for (std::size_t step = 0; step < count + lag; ++step) {
    if (step < count) {
      if (rank > 0 && !team.reached(rank - 1, step + 1)) co_await team.wait(rank - 1, step + 1);
      add_own_part(team, call, chunks[step], team.lease_of(0) + step % places * stride);
      team.signal(step + 1);
    }
    if (step < lag || (call.output == nullptr && rank > 0)) continue;
    const std::size_t done = step - lag;
    if (!team.reached(last, done + 1)) co_await team.wait(last, done + 1);
    if (call.output == nullptr) continue;
    call.deliver(chunks[done].offset, team.lease_of(0) + done % places * stride, chunks[done].bytes);
  }
}

}  // namespace trimtab
