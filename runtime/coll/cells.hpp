// How a rank lays a piece of its input out in shared memory, and how its peers take their parts: one cell for each peer
// if the input has a block for each, and otherwise one for all.
//
// Where counts are private a cell starts with its block's size, so that the reader notices if it expects another.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "coll/call.hpp"
#include "core/error.hpp"
#include "transport/team.hpp"

namespace trimtab {

constexpr std::size_t cell_header_bytes(Operation op) { return has_private_counts(op) ? sizeof(std::size_t) : 0; }
constexpr std::size_t cell_count(Operation op, int ranks) { return splits_input(op) ? ranks : 1; }

// What a block has of `piece`, which counts from the block's start.
inline Piece within(Piece block, Piece piece) {
  if (piece.offset >= block.bytes) return {};
  return {block.offset + piece.offset, std::min(piece.bytes, block.bytes - piece.offset)};
}

inline void expect_same_size(int sender, std::size_t sent_bytes, int receiver, std::size_t expected_bytes) {
  if (sent_bytes == expected_bytes) [[likely]] {
    return;
  }
  throw Error{Fault::mismatch, "rank {} sends {} bytes to rank {}, which expects {}", sender, sent_bytes, receiver,
              expected_bytes};
}

// Copies a piece of the block that a rank gives itself.
inline void keep_own_piece(const Team& team, const Call& call, Piece piece) {
  const int rank = team.rank();
  if (call.output == nullptr || call.op == Operation::bcast) return;
  expect_same_size(rank, call.sent[rank].bytes, rank, call.received[rank].bytes);
  const Piece part = within(call.received[rank], piece);
  if (part.bytes > 0) call.deliver(part.offset, call.input + call.sent[rank].offset + piece.offset, part.bytes);
}

class Cells {
 public:
  Cells(Team& team, const Call& call, std::size_t largest_piece_bytes)
      : team_{team},
        call_{call},
        header_bytes_{cell_header_bytes(call.op)},
        cell_bytes_{header_bytes_ + largest_piece_bytes},
        stride_{splits_input(call.op) ? cell_bytes_ : 0} {}

  [[nodiscard]] std::size_t cell_bytes() const { return cell_bytes_; }
  [[nodiscard]] std::size_t buffer_bytes() const { return cell_count(call_.op, team_.size()) * cell_bytes_; }

  void fill(Piece piece, std::byte* buffer) const {
    if (!splits_input(call_.op)) {
      fill_cell(call_.sent[0], piece, buffer);
      return;
    }
    // Whole blocks lie as their cells do. Where they are short, leaving out this rank's own would save nothing.
    if (!call_.sent.is_listed() && header_bytes_ == 0 && cell_bytes_ == call_.sent[0].bytes &&
        cell_bytes_ <= 16 * cache_line_bytes) {
      copy_to_shared(buffer, call_.input, buffer_bytes());
      return;
    }
    for (int distance = 1; distance < team_.size(); ++distance) {
      const int peer = team_.ahead(distance);
      fill_cell(call_.sent[peer], piece, buffer + peer * stride_);
    }
  }

  // Takes `piece` from the buffer of one other rank, at `offset`. Not for reductions.
  void drain_from(int peer, Piece piece, std::size_t offset) const {
    drain_cell(peer, piece, team_.buffer(peer) + offset + team_.rank() * stride_);
  }

  // Takes `piece` from the buffers of `sources`, each at `offset`.
  void drain(RankRange sources, Piece piece, std::size_t offset) const {
    const int rank = team_.rank();
    const auto cells = team_.buffers(sources, offset + rank * stride_, header_bytes_ + piece.bytes);
    if (reduces(call_.op)) {
      const Piece part = within(call_.received[rank], piece);
      if (part.bytes == 0 || sources.size() == 0) return;
      cells[rank] = call_.input + call_.sent[rank].offset + piece.offset;
      call_.reduction->fold(cells.subspan(sources.begin, sources.size()), call_.output + part.offset, part.bytes);
      return;
    }
    if (sources.contains(rank)) keep_own_piece(team_, call_, piece);
    // Each rank starts with the one after it, which spreads the readers of any one.
    for (const RankRange peers : {RankRange{std::max(sources.begin, rank + 1), sources.end},
                                  RankRange{sources.begin, std::min(sources.end, rank)}}) {
      if (varies(call_.op) || call_.received.is_listed()) {
        for (int peer = peers.begin; peer < peers.end; ++peer) drain_cell(peer, piece, cells[peer]);
        continue;
      }
      const std::size_t block_stride = call_.received[1].offset;
      for (int peer = peers.begin; peer < peers.end; ++peer) {
        call_.deliver(peer * block_stride + piece.offset, cells[peer], piece.bytes);
      }
    }
  }

  // One cell, wherever it lies.
  void fill_cell(Piece block, Piece piece, std::byte* cell) const {
    if (header_bytes_ > 0) std::memcpy(cell, &block.bytes, sizeof block.bytes);
    const Piece part = within(block, piece);
    if (part.bytes == 0 || copy_if_tiny(cell + header_bytes_, call_.input + part.offset, part.bytes)) return;
    copy_to_shared(cell + header_bytes_, call_.input + part.offset, part.bytes);
  }
  void drain_cell(int peer, Piece piece, const std::byte* cell) const {
    const Piece block = call_.received[peer];
    if (header_bytes_ > 0) {
      std::size_t sent_bytes = 0;
      std::memcpy(&sent_bytes, cell, sizeof sent_bytes);
      expect_same_size(peer, sent_bytes, team_.rank(), block.bytes);
    }
    const Piece part = within(block, piece);
    if (part.bytes > 0) call_.deliver(part.offset, cell + header_bytes_, part.bytes);
  }

 private:
  Team& team_;
  const Call& call_;
  std::size_t header_bytes_;
  std::size_t cell_bytes_;
  std::size_t stride_;
};

// The pieces of a block that fit `chunk_bytes` of cells, cut between elements.
inline Pieces cell_pieces(const Call& call, std::size_t chunk_bytes, int ranks) {
  const std::size_t cell_bytes = share_bytes(chunk_bytes, static_cast<int>(cell_count(call.op, ranks)));
  const std::size_t room_bytes = cell_bytes - cell_header_bytes(call.op);
  return {call.bytes, reduces(call.op) ? round_down(room_bytes, call.reduction->element_bytes) : room_bytes};
}

}  // namespace trimtab
