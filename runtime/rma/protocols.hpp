// The ways in which an origin carries out an access. Each ends when the access is complete at the target.
#pragma once

#include <cstddef>
#include <exception>

#include "core/catalogue.hpp"
#include "core/overlap.hpp"
#include "p2p/endpoint.hpp"
#include "rma/access.hpp"
#include "rma/targets.hpp"

namespace trimtab::rma {

struct Passage {
  Station& station;
  Mail& mail;
  Target& target;
  // Its target buffer is as this process addresses it for `ipc`, and otherwise as the target does.
  const Access& access;
  Parameters parameters;
  Endpoint origin;
  Endpoint result;
  Effect mere_fetch{.op = access.effect.op, .change = Change::none, .fetches = true};

  [[nodiscard]] const Effect& effect_on(Piece piece) const {
    return piece.offset < access.operand_bytes() ? access.effect : mere_fetch;
  }

  // Runs move(piece) for chunks of whole elements, `depth` at a time. The pieces under way when one fails run to their
  // end, as the GPU and the wire are using their memory.
  template <typename Move>
  Task in_pieces(std::size_t depth, Move move) {
    std::exception_ptr failure;
    const auto guarded = [&](std::size_t index) -> Task {
      try {
        if (!failure) co_await move(piece_at(index));
      } catch (...) {
        failure = std::current_exception();
      }
    };
    co_await overlap(piece_count(), depth, std::ref(guarded));
    if (failure) std::rethrow_exception(failure);
  }

  // No piece lies across the operand's end.
  [[nodiscard]] std::size_t piece_count() const {
    return operand_pieces() + divide_up(access.bytes - access.operand_bytes(), piece_bytes());
  }
  [[nodiscard]] Piece piece_at(std::size_t index) const {
    const std::size_t border = access.operand_bytes();
    if (index < operand_pieces()) return Pieces{border, piece_bytes()}[index];
    const Piece beyond = Pieces{access.bytes - border, piece_bytes()}[index - operand_pieces()];
    return {border + beyond.offset, beyond.bytes};
  }
  [[nodiscard]] std::size_t operand_pieces() const { return divide_up(access.operand_bytes(), piece_bytes()); }
  [[nodiscard]] std::size_t piece_bytes() const {
    return round_up(parameters.chunk_bytes, access.effect.element_bytes);
  }
};

Task pass_by_ipc(Passage& passage);
Task pass_by_cma(Passage& passage);
// It leaves `turn`, if there is one, once all is on the wire.
Task pass_by_staging(Passage& passage, Turn* turn);

}  // namespace trimtab::rma
