// Each chunk of an access is a letter of its own, with the operand and the runs of window memory that it covers. So the
// target keeps nothing between letters, and never hears of a datatype.
#include <cstring>
#include <limits>
#include <new>
#include <vector>

#include "rma/protocols.hpp"

namespace trimtab::rma {
namespace {

// Also sets the letter's stretch, from which they count.
std::vector<Runs> runs_in(const Buffer& target, Piece piece, Letter& letter) {
  std::vector<Runs> all;
  Footprint covered{std::numeric_limits<std::ptrdiff_t>::max(), std::numeric_limits<std::ptrdiff_t>::min()};
  target.layout->for_each_run_between(target.count, piece.offset, piece.offset + piece.bytes, [&](const Runs& runs) {
    const std::ptrdiff_t last = runs.offset + static_cast<std::ptrdiff_t>(runs.count - 1) * runs.stride;
    covered.begin = std::min({covered.begin, runs.offset, last});
    covered.end = std::max(covered.end, std::max(runs.offset, last) + static_cast<std::ptrdiff_t>(runs.bytes));
    all.push_back(runs);
  });
  for (Runs& runs : all) runs.offset -= covered.begin;
  letter.stretch = {reinterpret_cast<std::uintptr_t>(displace(target.base, covered.begin)), covered.bytes()};
  letter.runs = all.size();
  return all;
}

template <typename OnSending>
Task exchange_piece(Passage& passage, Piece piece, OnSending on_sending) {
  const Effect& effect = passage.effect_on(piece);
  Pool& pool = passage.station.pool;
  Letter letter{.by_kernel = passage.parameters.kernel != 0, .effect = effect, .packed_bytes = piece.bytes};
  const std::vector<Runs> runs = runs_in(passage.access.target, piece, letter);
  const Scratch text = pool.on_host(letter.total_bytes(), passage.origin.mover());
  new (text.data()) Letter{letter};
  std::memcpy(text.data() + letter.runs_offset(), runs.data(), runs.size() * sizeof(Runs));
  if (effect.has_operand()) {
    const Spot operand{text.data() + sizeof letter, text.kind()};
    co_await passage.origin.move(Direction::out, piece, operand);
    passage.origin.throw_failure();
  }

  const std::size_t reply_bytes = sizeof(Verdict) + (effect.fetches ? piece.bytes : 0);
  const Scratch reply = pool.on_host(reply_bytes, passage.result.mover());
  const std::span room{reply.data(), reply_bytes};
  on_sending();
  co_await passage.mail.ask(passage.target.rank, text.data(), room);
  if (!effect.fetches) co_return;
  const Spot fetched{reply.data() + sizeof(Verdict), reply.kind()};
  co_await passage.result.move(Direction::in, piece, fetched);
  passage.result.throw_failure();
}

}  // namespace

Task pass_by_staging(Passage& passage, Turn* turn) {
  const std::size_t depth = passage.parameters.depth;
  Gate::Pass pass{passage.station.gate, passage.target.rank};
  co_await pass.enter(std::min(passage.access.bytes, depth * passage.parameters.chunk_bytes));
  std::size_t unsent = passage.piece_count();
  const auto on_sending = [&] {
    if (--unsent == 0 && turn != nullptr) turn->leave();
  };
  const auto move = [&](Piece piece) { return exchange_piece(passage, piece, on_sending); };
  co_await passage.in_pieces(depth, move);
}

}  // namespace trimtab::rma
