#pragma once

#include <cstddef>
#include <span>

#include "transport/pieces.hpp"

namespace trimtab {

// The part of a buffer that belongs to each rank. The default gives every rank nothing.
class Blocks {
 public:
  Blocks() = default;

  // Every rank's part is all of it.
  static Blocks whole(std::size_t bytes) { return {nullptr, 0, bytes}; }
  static Blocks even(std::size_t block_bytes) { return {nullptr, block_bytes, block_bytes}; }
  // One piece per rank, in any order and with any gaps. They must outlive this.
  static Blocks listed(std::span<const Piece> pieces) { return {pieces.data(), 0, 0}; }

  [[nodiscard]] bool is_listed() const { return list_ != nullptr; }
  Piece operator[](int rank) const {
    return list_ != nullptr ? list_[rank] : Piece{static_cast<std::size_t>(rank) * stride_, bytes_};
  }

 private:
  Blocks(const Piece* list, std::size_t stride, std::size_t bytes) : list_{list}, stride_{stride}, bytes_{bytes} {}

  const Piece* list_ = nullptr;
  std::size_t stride_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace trimtab
