#include "datatype/layout.hpp"

#include <algorithm>

namespace trimtab {
namespace {

std::ptrdiff_t times(std::size_t count, std::ptrdiff_t stride) { return static_cast<std::ptrdiff_t>(count) * stride; }

}  // namespace

Layout::Layout(std::size_t bytes, std::size_t float_bytes)
    : bytes_{bytes},
      extent_{static_cast<std::ptrdiff_t>(bytes)},
      footprint_{0, extent_},
      is_one_run_{bytes > 0},
      float_bytes_{float_bytes} {
  if (bytes > 0) pieces_.push_back({.runs = {.bytes = bytes}});
}

Footprint Layout::repeat(Footprint one, std::size_t count, std::ptrdiff_t stride) {
  if (count == 0) return {};
  const std::ptrdiff_t last = times(count - 1, stride);
  return {one.begin + std::min<std::ptrdiff_t>(last, 0), one.end + std::max<std::ptrdiff_t>(last, 0)};
}

bool Layout::collapse(Runs& copies) const {
  if (pieces_.size() != 1 || pieces_.front().nested) return false;
  Runs runs = pieces_.front().runs;
  if (runs.count == 1) {
    runs.stride = copies.stride;
  } else if (copies.count > 1 && copies.stride != times(runs.count, runs.stride)) {
    return false;
  }
  runs.offset += copies.offset;
  runs.count *= copies.count;
  if (runs.stride == static_cast<std::ptrdiff_t>(runs.bytes)) runs = {runs.offset, runs.bytes * runs.count};
  copies = runs;
  return true;
}

void Layout::append(const std::shared_ptr<const Layout>& part, std::ptrdiff_t offset, std::size_t count,
                    std::ptrdiff_t stride) {
  if (count == 0 || part->bytes_ == 0) return;
  const Footprint added = repeat({part->footprint_.begin + offset, part->footprint_.end + offset}, count, stride);
  footprint_ =
      bytes_ == 0 ? added : Footprint{std::min(footprint_.begin, added.begin), std::max(footprint_.end, added.end)};
  float_bytes_ = bytes_ == 0 || float_bytes_ == part->float_bytes_ ? part->float_bytes_ : 0;
  if (identity_.use_count() > 1) identity_ = std::make_shared<char>();
  if (Runs copies{.offset = offset, .count = count, .stride = stride}; part->collapse(copies)) {
    append_runs(copies);
  } else {
    pieces_.push_back({copies, part, bytes_});
  }
  bytes_ += count * part->bytes_;
  is_one_run_ = pieces_.size() == 1 && !pieces_.front().nested && pieces_.front().runs.count == 1;
}

void Layout::append_runs(const Runs& runs) {
  if (!pieces_.empty() && !pieces_.back().nested && runs.count == 1) {
    Runs& last = pieces_.back().runs;
    const std::ptrdiff_t distance = runs.offset - last.offset;
    if (last.count == 1 && distance == static_cast<std::ptrdiff_t>(last.bytes)) {
      last.bytes += runs.bytes;
      return;
    }
    if (last.bytes == runs.bytes && (last.count == 1 || distance == times(last.count, last.stride))) {
      if (last.count++ == 1) last.stride = distance;
      return;
    }
  }
  pieces_.push_back({.runs = runs, .packed_begin = bytes_});
}

}  // namespace trimtab
