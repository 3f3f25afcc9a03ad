#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace trimtab {

struct Extent {
  std::size_t offset = 0;
  std::size_t bytes = 0;

  [[nodiscard]] std::size_t end() const { return offset + bytes; }
};

// Hands out parts of a range, lowest first, so that the same few stay in the caches.
class Arena {
 public:
  explicit Arena(Extent range) : free_{range} {}

  std::optional<Extent> take(std::size_t bytes);
  void give_back(Extent extent);

 private:
  std::vector<Extent> free_;  // ascending, and no two touch
};

}  // namespace trimtab
