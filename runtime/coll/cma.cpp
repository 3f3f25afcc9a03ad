// Single copy by cross-memory attach: ranks publish their buffers' addresses, the kernel copies straight between them,
// and a last step tells everyone that their buffers are their own again. Each copy costs a system call and pins its
// pages, so this pays only for large messages.
#include <tuple>

#include "coll/algorithms.hpp"
#include "coll/directory.hpp"
#include "core/descriptor.hpp"

namespace trimtab {
namespace {

struct BufferAddresses {
  const std::byte* input;
  std::byte* output;
};

// All ranks' buffers, this rank's own included.
class RemoteBuffers : public Directory<BufferAddresses> {
 public:
  RemoteBuffers(Team& team, const Call& call)
      : Directory{team, call}, ranks_{team}, memory_{*team.node().cross_memory()} {}

  void read_input(int rank, Piece piece, std::byte* to) const {
    if (piece.bytes == 0) return;
    const std::byte* const from = note_of(rank).input + piece.offset;
    if (rank == ranks_.rank()) {
      copy_bytes(to, from, piece.bytes);
    } else if (!memory_.read(ranks_.node_rank(rank), to, from, piece.bytes)) {
      refused();
    }
  }

  // Does nothing for a rank that has no output.
  void write_output(int rank, Piece piece, const std::byte* from) const {
    std::byte* const output = note_of(rank).output;
    if (output == nullptr || piece.bytes == 0) return;
    if (rank == ranks_.rank()) {
      copy_bytes(output + piece.offset, from, piece.bytes);
    } else if (!memory_.write(ranks_.node_rank(rank), output + piece.offset, from, piece.bytes)) {
      refused();
    }
  }

 private:
  [[noreturn]] static void refused() {
    throw Withdrawal{Shortage::cross_memory, "cross-memory attach was refused: " + errno_text()};
  }

  const Team& ranks_;
  CrossMemory& memory_;
};

struct Duties {
  bool writes_blocks = false;    // into its peers' outputs
  bool keeps_own_block = false;  // which it copies while slower peers finish
};

template <typename Copies>
Task with_remote_buffers(Team& team, const Call& call, Duties duties, Copies copies) {
  constexpr Team::Step published = 1;
  constexpr Team::Step checked = 2;
  constexpr Team::Step done = 3;

  RemoteBuffers remote{team, call};
  const BufferAddresses own{call.input, call.output};
  co_await remote.publish(own);
  team.signal(published);
  co_await team.wait_all(published);
  // Blocks whose ends differ in size end the call on all ranks at once, so none may be writing by then.
  if (duties.writes_blocks && varies(call.op)) {
    const RankRange senders = call.flow(team.size()).sources_of(team.rank());
    for (int sender = senders.begin; sender < senders.end; ++sender) std::ignore = remote.passage(sender, team.rank());
    team.signal(checked);
    co_await team.wait_all(checked);
  }
  copies(remote);
  team.signal(done);
  if (duties.keeps_own_block) keep_own_piece(team, call, {0, call.bytes});
  co_await team.wait_all(done);
}

}  // namespace

// The root writes a 1/p share of the message to each receiver, which reads the rest. Receivers start at different
// places, so that they do not queue for the same pages.
Task bcast_cma(Team& team, const Call& call) {
  return with_remote_buffers(team, call, {}, [&](const RemoteBuffers& remote) {
    const Pieces shares = Pieces::shares(call.bytes, team.size(), cache_line_bytes);
    if (team.rank() == call.root) {
      for (int peer = 0; peer < team.size(); ++peer) {
        remote.write_output(peer, shares[peer], call.input + shares[peer].offset);
      }
      return;
    }
    const Piece written = shares[team.rank()];
    const std::size_t after = written.offset + written.bytes;
    remote.read_input(call.root, {after, call.bytes - after}, call.output + after);
    remote.read_input(call.root, {0, written.offset}, call.output);
  });
}

// Each rank reads one slice of every input, chunk by chunk, reduces it and writes it to every output. In a
// reduce-scatter the slice is its own block.
Task reduce_cma(Team& team, const Call& call) {
  return with_remote_buffers(team, call, {}, [&](const RemoteBuffers& remote) {
    const bool keeps = reduce_scatters(call.op);
    const std::size_t unit_bytes = cut_unit_bytes(*call.reduction);
    const Piece slice =
        keeps ? call.sent[team.rank()] : Pieces::shares(call.bytes, team.size(), unit_bytes)[team.rank()];
    if (slice.bytes == 0) return;
    const Pieces chunks{slice.bytes, round_up(call.parameters.chunk_bytes, unit_bytes)};
    const std::size_t stride = round_up(chunks.largest_bytes(), cache_line_bytes);
    const Scratch scratch = call.pool->on_host(team.size() * stride);
    const auto sources = team.pointers();

    for (std::size_t index = 0; index < chunks.count(); ++index) {
      const Piece chunk{slice.offset + chunks[index].offset, chunks[index].bytes};
      sources[team.rank()] = call.input + chunk.offset;
      for (int distance = 1; distance < team.size(); ++distance) {
        const int peer = team.ahead(distance);
        remote.read_input(peer, chunk, scratch.data() + peer * stride);
        sources[peer] = scratch.data() + peer * stride;
      }
      std::byte* const result = keeps ? call.output + chunks[index].offset : scratch.data() + team.rank() * stride;
      call.reduction->fold(sources, result, chunk.bytes);
      for (int distance = 0; distance < team.size() && !keeps; ++distance) {
        remote.write_output(team.ahead(distance), chunk, result);
      }
    }
  });
}

// Each rank reads its blocks from their senders, so that all copy at once.
Task pull_cma(Team& team, const Call& call) {
  const RankRange sources = call.flow(team.size()).sources_of(team.rank());
  const auto pull = [&team, &call, sources](const RemoteBuffers& remote) {
    for (int distance = 1; distance < team.size(); ++distance) {
      const int peer = team.ahead(distance);
      if (!sources.contains(peer)) continue;
      const Passage block = remote.passage(peer, team.rank());
      remote.read_input(peer, {block.input_offset, block.bytes}, call.output + block.output_offset);
    }
  };
  return with_remote_buffers(team, call, {.keeps_own_block = sources.contains(team.rank())}, pull);
}

// Each rank writes its blocks to all others. Data that it has just written is then read from its own cache.
Task push_cma(Team& team, const Call& call) {
  const auto push = [&](const RemoteBuffers& remote) {
    for (int distance = 1; distance < team.size(); ++distance) {
      const int peer = team.ahead(distance);
      const Passage block = remote.passage(team.rank(), peer);
      remote.write_output(peer, {block.output_offset, block.bytes}, call.input + block.input_offset);
    }
  };
  return with_remote_buffers(team, call, {.writes_blocks = true, .keeps_own_block = true}, push);
}

// Each rank of a gather writes its block to the root, so that all copy at once.
Task gather_cma(Team& team, const Call& call) {
  return with_remote_buffers(team, call, {.writes_blocks = true}, [&](const RemoteBuffers& remote) {
    const Passage block = remote.passage(team.rank(), call.root);
    remote.write_output(call.root, {block.output_offset, block.bytes}, call.input);
  });
}

}  // namespace trimtab
