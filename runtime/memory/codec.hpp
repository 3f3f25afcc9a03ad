// A lossless codec for floats and doubles. Host and GPU read each other's streams. This file is C++17.
//
// The data is cut into tiles of 2048 words, each coded alone; there is always one, and the last may be short. A stream
// is a directory and then the tiles in any order, each of these padded with zeros to 16 bytes. All is little-endian.
//   directory   8 bytes a tile: its offset in the stream times 65536, plus its length
//   raw tile    the data itself, known by its length; for a tile that coding would not shrink
//   coded tile  a byte for each group of 8 words, giving a width in bits; then each group's 8 residuals at that width
// A residual is the third difference of the words, taken as integers, with its sign moved to the lowest bit. Words
// before the tile and bytes after it count as zero. The stream holds neither the data's length nor its word size, and
// no checksum: decoders notice damage to the directory, the widths and the stream's end, but not to the residuals.
#pragma once

#include <cstddef>
#include <cstdint>

namespace trimtab {

// The room that `encoded` must have.
std::size_t encoded_bound(std::size_t bytes);

// `word_bytes` is 4 or 8, and need not divide `bytes`. No alignment is needed. Returns the stream's length.
std::size_t encode_on_host(const std::byte* plain, std::size_t bytes, std::size_t word_bytes, std::byte* encoded);

// Throws Fault::environment on a damaged stream.
void decode_on_host(const std::byte* encoded, std::size_t encoded_bytes, std::size_t word_bytes, std::byte* plain,
                    std::size_t bytes);

// For a GPU, `plain` and `encoded` are device memory at multiples of this.
inline constexpr std::size_t codec_alignment = 16;

struct Encoding {
  const std::byte* plain = nullptr;
  std::size_t bytes = 0;
  std::size_t word_bytes = 0;
  std::byte* encoded = nullptr;
  std::uint64_t* encoded_bytes = nullptr;  // in pinned memory; it may be written before the stream is complete
};

struct Decoding {
  const std::byte* encoded = nullptr;
  std::size_t encoded_bytes = 0;
  std::size_t word_bytes = 0;
  std::byte* plain = nullptr;
  std::size_t bytes = 0;
  std::uint64_t* damaged = nullptr;  // optional, in pinned memory: set to 1 for a damaged stream, else left alone
};

}  // namespace trimtab
