// A broadcast or scatter whose root does not wait: it copies its data to shared memory chunk by chunk, flagging each,
// and leaves. Receivers copy out behind it. Only a message longer than a lease wraps around, and then the root waits
// for the readers of a place before it reuses it.
#include "coll/algorithms.hpp"
#include "coll/cells.hpp"

namespace trimtab {
namespace {

// Every receiver reads from every chunk.
Task spread_to_all(Team& team, const Call& call, Pieces pieces) {
  const Cells cells{team, call, pieces.largest_bytes()};
  const std::size_t chunk_bytes = round_up(cells.buffer_bytes(), cache_line_bytes);
  const std::size_t count = pieces.count();
  const std::size_t places = count == 1 ? 1 : std::min(count, team.node().largest_lease_bytes() / chunk_bytes);

  if (team.rank() == call.root) {
    co_await team.lease(places * chunk_bytes, Readers::maybe_absent);
    for (std::size_t index = 0; index < count && team.size() > 1; ++index) {
      if (index >= places) co_await team.wait_all(index - places + 1);
      cells.fill(pieces[index], team.buffer() + index % places * chunk_bytes);
      team.signal(index + 1);
    }
    keep_own_piece(team, call, {0, call.bytes});
    co_return;
  }

  for (std::size_t index = 0; index < count; ++index) {
    co_await team.wait(call.root, index + 1);
    cells.drain_from(call.root, pieces[index], index % places * chunk_bytes);
    if (index + places < count) team.signal(index + 1);
  }
}

// The root serves one receiver after another, so that each leaves as soon as its own block has passed. The root's flag
// counts the cells that it has filled, and a receiver's those of its own that it has read.
Task deal_in_turn(Team& team, const Call& call, Pieces pieces) {
  const Cells cells{team, call, pieces.largest_bytes()};
  const std::size_t stride = round_up(cells.cell_bytes(), cache_line_bytes);
  const std::size_t per_peer = pieces.count();
  const std::size_t count = per_peer * (team.size() - 1);
  const std::size_t places = std::min(count, team.node().largest_lease_bytes() / stride);

  if (team.rank() == call.root) {
    const auto reader_of = [&](std::size_t cell) { return team.ahead(static_cast<int>(1 + cell / per_peer)); };
    co_await team.lease(places * stride, Readers::maybe_absent);
    for (std::size_t cell = 0; cell < count; ++cell) {
      if (cell >= places) co_await team.wait(reader_of(cell - places), (cell - places) % per_peer + 1);
      cells.fill_cell(call.sent[reader_of(cell)], pieces[cell % per_peer], team.buffer() + cell % places * stride);
      team.signal(cell + 1);
    }
    keep_own_piece(team, call, {0, call.bytes});
    co_return;
  }

  // A root with shorter blocks might never reach this rank's first cell. Any flag of the root's shows the mismatch.
  co_await team.wait(call.root, 1);
  const std::size_t first = per_peer * (team.distance(call.root, team.rank()) - 1);
  for (std::size_t index = 0; index < per_peer; ++index) {
    const std::size_t cell = first + index;
    co_await team.wait(call.root, cell + 1);
    cells.drain_cell(call.root, pieces[index], team.buffer(call.root) + cell % places * stride);
    if (cell + places < count) team.signal(index + 1);
  }
}

}  // namespace

Task spread_eagerly(Team& team, const Call& call) {
  const std::size_t chunk_bytes = usable_chunk_bytes(call.parameters, team.node().largest_lease_bytes());
  const Pieces pieces = cell_pieces(call, chunk_bytes, team.size());
  // A cell has a flag of its own if it takes longer to fill than to flag.
  const bool deals = scatters(call.op) && team.size() > 1 && pieces.largest_bytes() >= 8 * cache_line_bytes;
  return deals ? deal_in_turn(team, call, pieces) : spread_to_all(team, call, pieces);
}

}  // namespace trimtab
