// The geometry and the arithmetic of the stream that codec.hpp describes. The host coder and the kernels share this
// file, so it is C++17.
#pragma once

#include <cstddef>
#include <cstdint>

#include "memory/codec.hpp"
#include "memory/element.hpp"

namespace trimtab::codec {

inline constexpr unsigned order = 3;        // of the differences
inline constexpr unsigned group_words = 8;  // so a group takes as many bytes as each of its residuals takes bits
inline constexpr unsigned tile_groups = 256;

template <typename Word>
inline constexpr unsigned word_bits = 8 * sizeof(Word);
template <typename Word>
inline constexpr unsigned group_bytes = group_words * sizeof(Word);
template <typename Word>
inline constexpr unsigned tile_bytes = tile_groups * group_bytes<Word>;

using Entry = std::uint64_t;  // of the directory
inline constexpr unsigned entry_length_bits = 16;

TRIMTAB_ELEMENTWISE std::size_t padded(std::size_t bytes) {
  return (bytes + codec_alignment - 1) / codec_alignment * codec_alignment;
}

// How data of some length is cut.
template <typename Word>
struct Tiling {
  std::size_t bytes;

  [[nodiscard]] TRIMTAB_ELEMENTWISE std::size_t tiles() const {
    return bytes == 0 ? 1 : (bytes - 1) / tile_bytes<Word> + 1;
  }
  [[nodiscard]] TRIMTAB_ELEMENTWISE std::size_t directory_bytes() const { return padded(tiles() * sizeof(Entry)); }
  [[nodiscard]] TRIMTAB_ELEMENTWISE std::size_t start_of(std::size_t tile) const { return tile * tile_bytes<Word>; }
  [[nodiscard]] TRIMTAB_ELEMENTWISE unsigned bytes_in(std::size_t tile) const {
    const std::size_t rest = bytes - start_of(tile);
    return rest < tile_bytes<Word> ? static_cast<unsigned>(rest) : tile_bytes<Word>;
  }
  [[nodiscard]] TRIMTAB_ELEMENTWISE unsigned groups_in(std::size_t tile) const {
    return (bytes_in(tile) + group_bytes<Word> - 1) / group_bytes<Word>;
  }
};

// Where a tile lies in the stream.
struct Place {
  std::size_t offset;
  unsigned length;
};

TRIMTAB_ELEMENTWISE Entry entry_of(Place place) { return Entry{place.offset} << entry_length_bits | place.length; }
TRIMTAB_ELEMENTWISE Place place_of(Entry entry) {
  return {entry >> entry_length_bits, static_cast<unsigned>(entry % (1U << entry_length_bits))};
}

// Whether an encoder could have put that tile there, in a stream of `encoded_bytes`.
template <typename Word>
TRIMTAB_ELEMENTWISE bool is_sound(Place place, Tiling<Word> tiling, std::size_t tile, std::size_t encoded_bytes) {
  return place.offset % codec_alignment == 0 && place.offset >= tiling.directory_bytes() &&
         place.offset + padded(place.length) <= encoded_bytes && place.length >= tiling.groups_in(tile) &&
         place.length <= tiling.bytes_in(tile);
}

// The bytes of a group of that width. An impossible width gives more than any tile has, so the sum betrays it.
template <typename Word>
TRIMTAB_ELEMENTWISE unsigned claimed_bytes(unsigned width) {
  return width <= word_bits<Word> ? width : tile_bytes<Word>;
}

// Of the last of `order + 1` consecutive words.
template <typename Word>
TRIMTAB_ELEMENTWISE Word residual_of(const Word* words) {
  const Word difference = words[3] - words[0] - 3 * (words[2] - words[1]);
  return (difference << 1) ^ (Word{0} - (difference >> (word_bits<Word> - 1)));
}

// Summing these `order` times over gives the words back.
template <typename Word>
TRIMTAB_ELEMENTWISE Word difference_of(Word residual) {
  return (residual >> 1) ^ (Word{0} - (residual & 1));
}

template <typename Word>
TRIMTAB_ELEMENTWISE unsigned width_of(const Word* residuals) {
  Word any = 0;
  for (unsigned i = 0; i < group_words; ++i) any |= residuals[i];
#ifdef __CUDA_ARCH__
  return 64 - __clzll(static_cast<long long>(any));
#else
  return any == 0 ? 0 : 64 - __builtin_clzll(any);
#endif
}

// Writers and readers move up to 32 bits at a time, so a wider residual takes two steps.
template <typename Word, typename Writer>
TRIMTAB_ELEMENTWISE void write_group(const Word* residuals, unsigned width, Writer& writer) {
  const unsigned low = width < 32 ? width : 32;
  for (unsigned i = 0; i < group_words; ++i) {
    writer.put(static_cast<std::uint32_t>(residuals[i]), low);
    if constexpr (word_bits<Word> > 32) writer.put(static_cast<std::uint32_t>(residuals[i] >> 32), width - low);
  }
}

template <typename Word, typename Reader>
TRIMTAB_ELEMENTWISE Word read_residual(unsigned width, Reader& reader) {
  const auto take = [&reader](unsigned bits) {
    return static_cast<Word>(reader.take(bits) & ((std::uint64_t{1} << bits) - 1));
  };
  const unsigned low = width < 32 ? width : 32;
  Word residual = take(low);
  if constexpr (word_bits<Word> > 32) residual |= take(width - low) << 32;
  return residual;
}

}  // namespace trimtab::codec
