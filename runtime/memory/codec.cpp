#include "memory/codec.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "core/error.hpp"
#include "memory/codec_format.hpp"
#include "memory/host_copy.hpp"

namespace trimtab {
namespace codec {
namespace {

static_assert(std::endian::native == std::endian::little);

// The writer and the reader touch 8 bytes at a time whatever the width, so they work on a copy with room to spare.
template <typename Word>
using CodedTile = std::array<std::byte, tile_bytes<Word> + sizeof(std::uint64_t)>;

struct HostWriter {
  std::byte* next;
  std::uint64_t pending = 0;
  unsigned pending_bits = 0;

  void put(std::uint32_t value, unsigned bits) {
    pending |= std::uint64_t{value} << pending_bits;
    std::memcpy(next, &pending, sizeof pending);
    pending_bits += bits;
    next += pending_bits / 8;
    pending >>= pending_bits / 8 * 8;
    pending_bits %= 8;
  }
};

struct HostReader {
  const std::byte* first;
  unsigned position = 0;

  // Whatever follows is left in the higher bits.
  std::uint64_t take(unsigned bits) {
    std::uint64_t window = 0;
    std::memcpy(&window, first + position / 8, sizeof window);
    window >>= position % 8;
    position += bits;
    return window;
  }
};

// Returns the tile's length.
template <typename Word>
unsigned encode_tile(const std::byte* plain, unsigned bytes, std::size_t groups, std::byte* to) {
  std::array<Word, order + std::size_t{tile_groups} * group_words> words;
  std::fill_n(words.data(), order, 0);
  auto* const data = reinterpret_cast<std::byte*>(words.data() + order);
  copy_bytes(data, plain, bytes);
  std::fill(data + bytes, data + groups * group_bytes<Word>, std::byte{});

  std::array<Word, std::size_t{tile_groups} * group_words> residuals;
  for (std::size_t i = 0; i < groups * group_words; ++i) residuals[i] = residual_of(&words[i]);

  CodedTile<Word> coded;
  auto length = static_cast<unsigned>(groups);
  for (std::size_t group = 0; group < groups; ++group) {
    const unsigned width = width_of(&residuals[group * group_words]);
    coded[group] = static_cast<std::byte>(width);
    length += width;
  }
  if (length >= bytes) {
    copy_bytes(to, plain, bytes);
    return bytes;
  }
  HostWriter writer{coded.data() + groups};
  for (std::size_t group = 0; group < groups; ++group) {
    write_group(&residuals[group * group_words], static_cast<unsigned>(coded[group]), writer);
  }
  copy_bytes(to, coded.data(), length);
  return length;
}

// Returns whether the widths agree with the tile's length.
template <typename Word>
bool decode_tile(const std::byte* from, unsigned length, std::size_t groups, std::byte* plain, unsigned bytes) {
  if (length == bytes) {
    copy_bytes(plain, from, bytes);
    return true;
  }
  CodedTile<Word> coded;
  copy_bytes(coded.data(), from, length);
  std::fill_n(coded.data() + length, sizeof(std::uint64_t), std::byte{});
  std::size_t claimed = groups;
  for (std::size_t group = 0; group < groups; ++group) {
    claimed += claimed_bytes<Word>(static_cast<unsigned>(coded[group]));
  }
  if (claimed != length) return false;

  std::array<Word, std::size_t{tile_groups} * group_words> words;
  std::array<Word, order> sums{};
  HostReader reader{coded.data() + groups};
  for (std::size_t group = 0; group < groups; ++group) {
    const auto width = static_cast<unsigned>(coded[group]);
    for (unsigned i = 0; i < group_words; ++i) {
      Word word = difference_of(read_residual<Word>(width, reader));
      for (Word& sum : sums) word = sum += word;
      words[group * group_words + i] = word;
    }
  }
  copy_bytes(plain, reinterpret_cast<const std::byte*>(words.data()), bytes);
  return true;
}

template <typename Word>
std::size_t encode_stream(const std::byte* plain, Tiling<Word> tiling, std::byte* encoded) {
  std::size_t end = tiling.directory_bytes();
  std::fill(encoded + tiling.tiles() * sizeof(Entry), encoded + end, std::byte{});
  for (std::size_t tile = 0; tile < tiling.tiles(); ++tile) {
    const unsigned length =
        encode_tile<Word>(plain + tiling.start_of(tile), tiling.bytes_in(tile), tiling.groups_in(tile), encoded + end);
    std::fill_n(encoded + end + length, padded(length) - length, std::byte{});
    const Entry entry = entry_of({end, length});
    std::memcpy(encoded + tile * sizeof entry, &entry, sizeof entry);
    end += padded(length);
  }
  return end;
}

template <typename Word>
void decode_stream(const std::byte* encoded, std::size_t encoded_bytes, std::byte* plain, Tiling<Word> tiling) {
  const auto damaged = [&](std::size_t tile, const char* how) {
    return Error{Fault::environment,
                 "a compressed stream of {} bytes, for {} bytes of data, is damaged: tile {} {}",
                 encoded_bytes,
                 tiling.bytes,
                 tile,
                 how};
  };
  if (encoded_bytes < tiling.directory_bytes()) throw damaged(encoded_bytes / sizeof(Entry), "is not in the directory");
  for (std::size_t tile = 0; tile < tiling.tiles(); ++tile) {
    Entry entry = 0;
    std::memcpy(&entry, encoded + tile * sizeof entry, sizeof entry);
    const Place place = place_of(entry);
    if (!is_sound(place, tiling, tile, encoded_bytes)) throw damaged(tile, "has an impossible offset or length");
    if (!decode_tile<Word>(encoded + place.offset, place.length, tiling.groups_in(tile), plain + tiling.start_of(tile),
                           tiling.bytes_in(tile))) {
      throw damaged(tile, "has widths that contradict its length");
    }
  }
}

}  // namespace
}  // namespace codec

// Floats make the most tiles.
std::size_t encoded_bound(std::size_t bytes) {
  return codec::Tiling<std::uint32_t>{bytes}.directory_bytes() + codec::padded(bytes);
}

std::size_t encode_on_host(const std::byte* plain, std::size_t bytes, std::size_t word_bytes, std::byte* encoded) {
  ensure(word_bytes == 4 || word_bytes == 8, "the codec's words have 4 or 8 bytes");
  return word_bytes == 4 ? codec::encode_stream<std::uint32_t>(plain, {bytes}, encoded)
                         : codec::encode_stream<std::uint64_t>(plain, {bytes}, encoded);
}

void decode_on_host(const std::byte* encoded, std::size_t encoded_bytes, std::size_t word_bytes, std::byte* plain,
                    std::size_t bytes) {
  ensure(word_bytes == 4 || word_bytes == 8, "the codec's words have 4 or 8 bytes");
  if (word_bytes == 4) {
    codec::decode_stream<std::uint32_t>(encoded, encoded_bytes, plain, {bytes});
  } else {
    codec::decode_stream<std::uint64_t>(encoded, encoded_bytes, plain, {bytes});
  }
}

}  // namespace trimtab
