// Where a datatype's bytes lie, in the order in which they are packed. It holds no MPI handle.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace trimtab {

// `count` runs of `bytes`, `stride` apart.
struct Runs {
  std::ptrdiff_t offset = 0;
  std::size_t bytes = 0;
  std::size_t count = 1;
  std::ptrdiff_t stride = 0;
};

// The offsets from `begin` up to `end`.
struct Footprint {
  std::ptrdiff_t begin = 0;
  std::ptrdiff_t end = 0;

  [[nodiscard]] std::size_t bytes() const { return static_cast<std::size_t>(end - begin); }
};

class Layout {
 public:
  Layout() = default;
  // That many contiguous bytes.
  explicit Layout(std::size_t bytes);

  // Appends `count` copies of `part`, `stride` apart. Copies that join or repeat evenly are merged into one Runs.
  void append(const std::shared_ptr<const Layout>& part, std::ptrdiff_t offset, std::size_t count,
              std::ptrdiff_t stride);
  void set_extent(std::ptrdiff_t extent) { extent_ = extent; }

  // The packed size of one element, and the distance between elements.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] std::ptrdiff_t extent() const { return extent_; }

  [[nodiscard]] Footprint footprint(std::size_t count) const { return repeat(footprint_, count, extent_); }
  // Whether `count` elements already lie packed, from first_offset().
  [[nodiscard]] bool is_dense(std::size_t count) const {
    return is_one_run_ && (count <= 1 || extent_ == static_cast<std::ptrdiff_t>(bytes_));
  }
  [[nodiscard]] std::ptrdiff_t first_offset() const { return footprint_.begin; }

  // Calls visit(Runs) for `count` elements, in packing order.
  template <typename Visit>
  void for_each_run(std::size_t count, const Visit& visit) const {
    visit_copies({.count = count, .stride = extent_}, visit);
  }

 private:
  // Plain runs if `nested` is null; otherwise `runs.count` copies of that layout.
  struct Piece {
    Runs runs;
    std::shared_ptr<const Layout> nested;
  };

  static Footprint repeat(Footprint one, std::size_t count, std::ptrdiff_t stride);
  // Whether the copies of this layout that `copies` places form one Runs; if so it becomes that.
  bool collapse(Runs& copies) const;
  void append_runs(const Runs& runs);

  template <typename Visit>
  void visit_copies(Runs copies, const Visit& visit) const {
    if (copies.count == 0) return;
    if (collapse(copies)) {
      visit(copies);
      return;
    }
    for (std::size_t copy = 0; copy < copies.count; ++copy, copies.offset += copies.stride) {
      for (const Piece& piece : pieces_) {
        Runs runs = piece.runs;
        runs.offset += copies.offset;
        if (piece.nested) {
          piece.nested->visit_copies(runs, visit);
        } else {
          visit(runs);
        }
      }
    }
  }

  std::vector<Piece> pieces_;
  std::size_t bytes_ = 0;
  std::ptrdiff_t extent_ = 0;
  Footprint footprint_;
  bool is_one_run_ = false;
};

}  // namespace trimtab
