#pragma once

#include <algorithm>
#include <cstddef>

#include "memory/host_copy.hpp"

namespace trimtab {

struct Piece {
  std::size_t offset = 0;
  std::size_t bytes = 0;
};

// A range cut into equal pieces, of which the last may be shorter. Those past the end are empty.
class Pieces {
 public:
  Pieces(std::size_t total_bytes, std::size_t piece_bytes) : total_bytes_{total_bytes}, piece_bytes_{piece_bytes} {}

  // `count` pieces, or fewer, of whole units.
  static Pieces shares(std::size_t total_bytes, std::size_t count, std::size_t unit_bytes) {
    return {total_bytes, round_up(divide_up(total_bytes, count), unit_bytes)};
  }

  [[nodiscard]] std::size_t count() const {
    return total_bytes_ <= piece_bytes_ ? 1 : divide_up(total_bytes_, piece_bytes_);
  }
  [[nodiscard]] std::size_t largest_bytes() const { return std::min(total_bytes_, piece_bytes_); }
  Piece operator[](std::size_t index) const {
    const std::size_t offset = std::min(index * piece_bytes_, total_bytes_);
    return {offset, std::min(piece_bytes_, total_bytes_ - offset)};
  }

 private:
  std::size_t total_bytes_;
  std::size_t piece_bytes_;
};

}  // namespace trimtab
