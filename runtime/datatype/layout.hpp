// Where a datatype's bytes lie, in the order in which they are packed. It holds no MPI handle.
#pragma once

#include <algorithm>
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
  // Plain runs if `nested` is null; otherwise `runs.count` copies of that layout.
  struct Piece {
    Runs runs;
    std::shared_ptr<const Layout> nested;
    std::size_t packed_begin = 0;

    [[nodiscard]] std::size_t unit_bytes() const { return nested ? nested->bytes_ : runs.bytes; }
  };

  Layout() = default;
  // That many contiguous bytes, which may be floating-point numbers of `float_bytes`.
  explicit Layout(std::size_t bytes, std::size_t float_bytes = 0);

  // Appends `count` copies of `part`, `stride` apart. Copies that join or repeat evenly are merged into one Runs.
  void append(const std::shared_ptr<const Layout>& part, std::ptrdiff_t offset, std::size_t count,
              std::ptrdiff_t stride);
  void set_extent(std::ptrdiff_t extent) { extent_ = extent; }

  // The packed size of one element, and the distance between elements.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] std::ptrdiff_t extent() const { return extent_; }
  // 4 if it holds only floats, 8 if only doubles, and otherwise 0. A complex number counts as its halves.
  [[nodiscard]] std::size_t float_bytes() const { return float_bytes_; }

  [[nodiscard]] const std::vector<Piece>& pieces() const { return pieces_; }
  // Shared by the copies that have the same pieces, and gone with the last of them.
  [[nodiscard]] const std::shared_ptr<const void>& identity() const { return identity_; }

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

  // The same for only the packed bytes from `begin` up to `end`. Finding the first takes logarithmic time.
  template <typename Visit>
  void for_each_run_between(std::size_t count, std::size_t begin, std::size_t end, const Visit& visit) const {
    if (begin == end) return;
    Runs copies{.count = count, .stride = extent_};
    const Layout* const nested = collapse(copies) ? nullptr : this;
    visit_between(copies, nested, {begin, end}, visit);
  }

 private:
  struct Range {
    std::size_t begin;
    std::size_t end;
  };

  static Footprint repeat(Footprint one, std::size_t count, std::ptrdiff_t stride);
  // Whether the copies of this layout that `copies` places form one Runs; if so it becomes that.
  bool collapse(Runs& copies) const;
  void append_runs(const Runs& runs);

  template <typename Visit>
  static void visit_all(const Runs& runs, const Layout* nested, const Visit& visit) {
    if (nested != nullptr) {
      nested->visit_copies(runs, visit);
    } else {
      visit(runs);
    }
  }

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
        visit_all(runs, piece.nested.get(), visit);
      }
    }
  }

  // The rest of a first unit, then whole units, then the start of a last one.
  template <typename Visit>
  static void visit_between(const Runs& runs, const Layout* nested, Range range, const Visit& visit) {
    const std::size_t unit_bytes = nested != nullptr ? nested->bytes_ : runs.bytes;
    while (range.begin < range.end) {
      const std::ptrdiff_t offset = runs.offset + static_cast<std::ptrdiff_t>(range.begin / unit_bytes) * runs.stride;
      const std::size_t skipped = range.begin % unit_bytes;
      const std::size_t left = range.end - range.begin;
      if (skipped == 0 && left >= unit_bytes) {
        visit_all({offset, runs.bytes, left / unit_bytes, runs.stride}, nested, visit);
        range.begin = range.end - left % unit_bytes;
        continue;
      }
      const std::size_t bytes = std::min(left, unit_bytes - skipped);
      if (nested != nullptr) {
        nested->visit_part(offset, {skipped, skipped + bytes}, visit);
      } else {
        visit(Runs{offset + static_cast<std::ptrdiff_t>(skipped), bytes});
      }
      range.begin += bytes;
    }
  }

  // A part of the one copy at `offset`.
  template <typename Visit>
  void visit_part(std::ptrdiff_t offset, Range range, const Visit& visit) const {
    auto piece = std::ranges::upper_bound(pieces_, range.begin, {}, &Piece::packed_begin) - 1;
    for (; piece != pieces_.end() && piece->packed_begin < range.end; ++piece) {
      Runs runs = piece->runs;
      runs.offset += offset;
      const std::size_t bytes = runs.count * piece->unit_bytes();
      const Range within{range.begin - std::min(range.begin, piece->packed_begin),
                         std::min(range.end - piece->packed_begin, bytes)};
      if (within.end - within.begin == bytes) {
        visit_all(runs, piece->nested.get(), visit);
      } else {
        visit_between(runs, piece->nested.get(), within, visit);
      }
    }
  }

  std::vector<Piece> pieces_;
  std::size_t bytes_ = 0;
  std::ptrdiff_t extent_ = 0;
  Footprint footprint_;
  bool is_one_run_ = false;
  std::size_t float_bytes_ = 0;
  std::shared_ptr<const void> identity_ = std::make_shared<char>();
};

}  // namespace trimtab
