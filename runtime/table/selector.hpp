#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/catalogue.hpp"
#include "core/problem.hpp"
#include "table/table.hpp"

namespace trimtab {

// The rules that can match on one communicator, sorted into a short array per operation and memory kind.
class Selector {
 public:
  struct Entry {
    Range bytes;
    Range ranks_per_gpu;
    std::optional<bool> mps;
    std::optional<bool> gaps;
    std::uint16_t destinations = 0;  // the sum of destination_bit() over those that match
    Choice choice;
    std::size_t rule = 0;  // its index among the rules given
    bool asks_only_bytes = false;

    [[nodiscard]] bool matches(const Problem& problem) const {
      return bytes.contains(problem.bytes) && (asks_only_bytes || matches_the_rest(problem));
    }
    [[nodiscard]] bool matches_the_rest(const Problem& problem) const;
  };

  Selector(std::span<const Rule> rules, const Shape& shape);

  // In the table's order.
  [[nodiscard]] std::span<const Entry> entries(Operation op, MemoryKind memory) const {
    return entries_[static_cast<std::size_t>(op)][static_cast<std::size_t>(memory)];
  }

 private:
  static constexpr unsigned destination_bit(MemoryKind to, Locality peer) {
    return 1U << (static_cast<std::size_t>(peer) * all_memory_kinds.size() + static_cast<std::size_t>(to));
  }

  std::array<std::array<std::vector<Entry>, all_memory_kinds.size()>, all_operations.size()> entries_;
};

}  // namespace trimtab
