#include "datatype/region.hpp"

#include <bit>
#include <map>
#include <span>

#include "datatype/outline.hpp"
#include "memory/table_cache.hpp"

namespace trimtab {
namespace {

// The largest power of two that divides both.
std::uint32_t common_word(std::uint32_t word_bytes, std::size_t number) {
  return 1U << std::countr_zero(word_bytes | number);
}

// Nests a level within the pattern's others, unless there is no room.
bool add_level(Pattern& pattern, PatternLevel level) {
  if (pattern.level_count > 0) {
    PatternLevel& outer = pattern.levels[pattern.level_count - 1];
    if (outer.stride == static_cast<std::ptrdiff_t>(outer.bytes / level.bytes) * level.stride) --pattern.level_count;
  }
  if (pattern.level_count == pattern_levels) return false;
  pattern.levels[pattern.level_count++] = level;
  pattern.word_bytes = common_word(pattern.word_bytes, level.bytes | level.stride);
  return true;
}

// Turns the outer, regular part of a layout into levels. Returns the part within that needs a table, if there is one.
const Layout* add_levels(Pattern& pattern, const Layout* layout) {
  while (layout != nullptr && layout->pieces().size() == 1) {
    const Layout::Piece& piece = layout->pieces().front();
    if (piece.runs.count > 1 && !add_level(pattern, {piece.unit_bytes(), piece.runs.stride})) break;
    pattern.origin += piece.runs.offset;
    layout = piece.nested.get();
  }
  return layout;
}

// `runs` hold `bytes` in all.
void index_runs(std::span<PatternRun> runs, std::size_t bytes) {
  const auto shift = static_cast<std::uint32_t>(std::bit_width((bytes - 1) / runs.size()));
  std::uint32_t holder = 0;
  for (std::size_t bucket = 0; bucket < runs.size(); ++bucket) {
    while (holder + 1 < runs.size() && runs[holder + 1].packed_begin <= bucket << shift) ++holder;
    runs[bucket].bucket_run = holder;
    runs[bucket].bucket_shift = shift;
  }
}

// A nested layout is listed once, however often it is used. Returns the index of the layout's first run.
std::uint32_t add_runs(PatternTable& table, const Layout& layout, std::map<const Layout*, std::uint32_t>& listed) {
  const auto [entry, is_new] = listed.try_emplace(&layout, static_cast<std::uint32_t>(table.runs.size()));
  if (!is_new) return entry->second;
  std::size_t index = table.runs.size();
  table.runs.resize(index + layout.pieces().size());
  for (const Layout::Piece& piece : layout.pieces()) {
    PatternRun run{
        piece.packed_begin, piece.runs.offset, {piece.unit_bytes(), piece.runs.count > 1 ? piece.runs.stride : 0}};
    if (piece.nested) {
      run.first_child = add_runs(table, *piece.nested, listed);
      run.children = static_cast<std::uint32_t>(piece.nested->pieces().size());
    }
    table.word_bytes = common_word(table.word_bytes, run.offset | run.units.bytes | run.units.stride);
    table.runs[index++] = run;
  }
  index_runs(std::span{table.runs}.subspan(entry->second, layout.pieces().size()), layout.bytes());
  return entry->second;
}

bool kernels_can_serve(const Buffer& buffer) {
  const Location& location = buffer.location;
  return location.device != nullptr && location.device->identity().has_kernels &&
         location.spread != Spread::beyond_reach;
}

}  // namespace

RegionOutline outline_of(const Buffer& buffer) {
  RegionOutline outline{.region = {.base = buffer.first_byte()}};
  if (buffer.packed_bytes() == 0 || buffer.is_dense()) return outline;
  Pattern& pattern = outline.region.pattern;
  pattern.origin = -buffer.layout->first_offset();
  if (buffer.count > 1) add_level(pattern, {buffer.layout->bytes(), buffer.layout->extent()});
  outline.irregular = add_levels(pattern, buffer.layout);
  return outline;
}

PatternTable RegionOutline::make_table() const {
  PatternTable made;
  std::map<const Layout*, std::uint32_t> listed;
  add_runs(made, *irregular, listed);
  return made;
}

Region RegionOutline::with_table(const PatternTable& table, const std::byte* copy) const {
  Region whole = region;
  whole.pattern.table = reinterpret_cast<const PatternRun*>(copy);
  whole.pattern.table_runs = static_cast<std::uint32_t>(table.runs.size());
  whole.pattern.root_runs = static_cast<std::uint32_t>(irregular->pieces().size());
  whole.pattern.word_bytes = common_word(whole.pattern.word_bytes, table.word_bytes);
  return whole;
}

std::optional<HeldRegion> region_of(const Buffer& buffer, Pool& pool) {
  if (!kernels_can_serve(buffer)) return {};
  const RegionOutline outline = outline_of(buffer);
  if (outline.irregular == nullptr) return HeldRegion{outline.region};
  const auto table =
      pool.tables().find(outline.irregular->identity(), *buffer.location.device, [&] { return outline.make_table(); });
  if (!table) return {};
  return HeldRegion{outline.with_table(table->on_host, table->on_device.data()), table, table->uploaded};
}

}  // namespace trimtab
