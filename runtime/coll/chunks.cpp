// Every rank copies a chunk of its input to shared memory, and then reads what it needs of everybody's: one step per
// chunk, two copies of each byte.
//
// Two buffers alternate. A rank signals round r + 1 only after it has read round r, so by the time that anyone writes
// round r + 2 over it, all have.
#include "coll/algorithms.hpp"

namespace trimtab {
namespace {

struct Rounds {
  Pieces pieces;
  std::size_t buffer_bytes;
};

// fill(piece, buffer) writes this rank's buffer; drain(piece, offset) reads all ranks' buffers from that offset.
template <typename Fill, typename Drain>
Task run_rounds(Team& team, Rounds rounds, Fill fill, Drain drain) {
  const std::size_t stride = round_up(rounds.buffer_bytes, cache_line_bytes);
  const std::size_t count = rounds.pieces.count();
  co_await team.lease(std::min<std::size_t>(count, 2) * stride);
  for (std::size_t round = 0; round < count; ++round) {
    const std::size_t offset = round % 2 * stride;
    fill(rounds.pieces[round], team.buffer() + offset);
    team.signal(round + 1);
    co_await team.wait_all(round + 1);
    drain(rounds.pieces[round], offset);
  }
}

// Delivers one piece of every rank's block.
void deliver_blocks(const Team& team, const Call& call, Piece piece, Sources blocks) {
  for (int distance = 1; distance < team.size(); ++distance) prefetch_head(blocks[team.ahead(distance)], piece.bytes);
  for (int distance = 0; distance < team.size(); ++distance) {
    const int peer = team.ahead(distance);
    call.deliver(peer * call.bytes + piece.offset, blocks[peer], piece.bytes);
  }
}

auto copy_input(const Call& call) {
  return [&call](Piece piece, std::byte* buffer) { copy_to_shared(buffer, call.input + piece.offset, piece.bytes); };
}

std::size_t chunk_bytes_for(const Team& team, const Call& call) {
  return usable_chunk_bytes(call.parameters, team.node().largest_lease_bytes());
}

}  // namespace

// Every rank that wants the result reduces all of it: the fewest steps, but p n bytes read by each.
Task reduce_direct(Team& team, const Call& call) {
  const Pieces pieces{call.bytes, round_down(chunk_bytes_for(team, call), call.reduction->element_bytes)};
  return run_rounds(team, {pieces, pieces.largest_bytes()}, copy_input(call), [&](Piece piece, std::size_t offset) {
    if (call.output != nullptr) call.reduction->fold(team.buffers(offset), call.output + piece.offset, piece.bytes);
  });
}

Task allgather_chunks(Team& team, const Call& call) {
  const Pieces pieces{call.bytes, chunk_bytes_for(team, call)};
  return run_rounds(team, {pieces, pieces.largest_bytes()}, copy_input(call), [&](Piece piece, std::size_t offset) {
    const auto blocks = team.buffers(offset);
    blocks[team.rank()] = call.input + piece.offset;
    deliver_blocks(team, call, piece, blocks);
  });
}

// A chunk holds a piece of the block for each peer. Each piece leaves before its place is written, so this works in
// place.
Task alltoall_chunks(Team& team, const Call& call) {
  const Pieces pieces{call.bytes, share_bytes(chunk_bytes_for(team, call), team.size())};
  const std::size_t stride = pieces.largest_bytes();
  const auto fill = [&team, &call, stride](Piece piece, std::byte* buffer) {
    for (int peer = 0; peer < team.size(); ++peer) {
      if (peer == team.rank()) continue;
      copy_to_shared(buffer + peer * stride, call.input + peer * call.bytes + piece.offset, piece.bytes);
    }
  };
  const auto drain = [&team, &call, stride](Piece piece, std::size_t offset) {
    const auto blocks = team.buffers(offset + team.rank() * stride);
    blocks[team.rank()] = call.input + team.rank() * call.bytes + piece.offset;
    deliver_blocks(team, call, piece, blocks);
  };
  return run_rounds(team, {pieces, team.size() * stride}, fill, drain);
}

}  // namespace trimtab
