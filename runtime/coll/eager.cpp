// A broadcast whose root does not wait: it copies its data to shared memory chunk by chunk, flagging each, and leaves.
// Receivers copy out behind it. Only a message longer than a lease wraps around, and then the root waits for the
// slowest receiver before it reuses a chunk's place.
#include "coll/algorithms.hpp"

namespace trimtab {

Task bcast_eager(Team& team, const Call& call) {
  const std::size_t room_bytes = team.node().largest_lease_bytes();
  const std::size_t chunk_bytes = usable_chunk_bytes(call.parameters, room_bytes);
  const Pieces chunks{call.bytes, chunk_bytes};
  const std::size_t count = chunks.count();
  const std::size_t places = room_bytes / chunk_bytes;

  if (team.rank() == call.root) {
    co_await team.lease(std::min(call.bytes, places * chunk_bytes), Readers::maybe_absent);
    for (std::size_t index = 0; index < count; ++index) {
      if (index >= places) co_await team.wait_all(index - places + 1);
      const Piece chunk = chunks[index];
      copy_to_shared(team.buffer() + index % places * chunk_bytes, call.input + chunk.offset, chunk.bytes);
      team.signal(index + 1);
    }
    co_return;
  }

  for (std::size_t index = 0; index < count; ++index) {
    co_await team.wait(call.root, index + 1);
    const Piece chunk = chunks[index];
    call.deliver(chunk.offset, team.buffer(call.root) + index % places * chunk_bytes, chunk.bytes);
    if (index + places < count) team.signal(index + 1);
  }
}

}  // namespace trimtab
