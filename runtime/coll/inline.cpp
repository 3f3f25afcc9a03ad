// The payload travels in the cache line of the flag that announces it, and the lines right after. One step: each rank
// writes once and reads whom it needs, so a rank that needs nobody does not wait.
#include "coll/algorithms.hpp"
#include "coll/cells.hpp"

namespace trimtab {

Task barrier_inline(Team& team, const Call& /*call*/) {
  team.signal(1);
  co_await team.wait_all(1);
}

Task exchange_inline(Team& team, const Call& call) {
  const Cells cells{team, call, call.bytes};
  const Piece all{0, call.bytes};
  if (!starts_at_root(call.op) || team.rank() == call.root) {
    cells.fill(all, team.buffer());
    team.signal(1);
  }
  const RankRange sources = call.flow(team.size()).sources_of(team.rank());
  if (sources.size() == 0) co_return;
  if (!gathers(call.op)) {
    co_await team.wait_for(sources, 1);
    cells.drain(sources, all, 0);
    co_return;
  }
  // A root takes the blocks as they come, so that little is left to do after a late one.
  team.prefetch_slots(cells.buffer_bytes());
  keep_own_piece(team, call, all);
  for (int distance = 1; distance < team.size(); ++distance) {
    const int peer = team.ahead(distance);
    if (!team.reached(peer, 1)) co_await team.wait(peer, 1);
    cells.drain_from(peer, all, 0);
  }
}

}  // namespace trimtab
