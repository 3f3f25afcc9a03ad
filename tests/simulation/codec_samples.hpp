// Data that takes the codec down each of its paths.
#pragma once

#include <fmt/core.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>
#include <random>
#include <string>
#include <vector>

#include "memory/codec.hpp"
#include "tests/simulation/model.hpp"

namespace trimtab::simulation {

template <typename Word, typename Generate>
Bytes generated(std::size_t bytes, Generate generate) {
  Bytes data(bytes + sizeof(Word));
  for (std::size_t i = 0; i * sizeof(Word) < bytes; ++i) {
    const Word word = generate(i);
    std::memcpy(&data[i * sizeof(Word)], &word, sizeof word);
  }
  return {data.data(), data.data() + bytes};
}

// sin(x)cos(y)sin(z) at 256 points a period, from the point numbered `first` on.
template <typename Real>
Bytes wave_field(std::size_t bytes, std::size_t first) {
  std::vector<double> sine(256);
  for (std::size_t i = 0; i < 256; ++i) sine[i] = std::sin(static_cast<double>(i) * std::numbers::pi / 128);
  return generated<Real>(bytes, [&](std::size_t i) {
    const std::size_t at = first + i;
    return static_cast<Real>(sine[at % 256] * sine[(at / 256 + 64) % 256] * sine[at / 65536 % 256]);
  });
}

inline Bytes stream_of(const Bytes& plain, std::size_t word_size) {
  Bytes room(encoded_bound(plain.size()), std::byte{0xee});
  const std::size_t length = encode_on_host(plain.data(), plain.size(), word_size, room.data());
  return {room.data(), room.data() + length};
}

struct CodecSample {
  std::string name;
  std::size_t word_size;
  Bytes data;
};

template <typename Real, typename Word>
void add_codec_samples(std::vector<CodecSample>& samples, std::size_t bytes) {
  const auto add = [&](const char* what, Bytes data) {
    samples.push_back(
        {fmt::format("{}, {} bytes in words of {}", what, bytes, sizeof(Word)), sizeof(Word), std::move(data)});
  };
  using Limits = std::numeric_limits<Real>;
  const std::vector<Real> specials{Limits::quiet_NaN(), Limits::signaling_NaN(), -Limits::infinity(), Real{-0.0},
                                   Limits::denorm_min()};
  std::mt19937_64 random{bytes};
  add("zeros", Bytes(bytes));
  add("noise", random_bytes(bytes, bytes));
  add("a wave", wave_field<Real>(bytes, 1'000'000));
  add("special values", generated<Real>(bytes, [&](std::size_t i) { return specials[i / 37 % specials.size()]; }));
  add("every width", generated<Word>(bytes, [&](std::size_t i) {
        return static_cast<Word>(random()) >> i / 24 % (8 * sizeof(Word));
      }));
  add("barely compressible noise",
      generated<Word>(bytes, [&](std::size_t i) { return static_cast<Word>(random()) >> (3 + i / 2048 % 3); }));
}

// At lengths around a word, a group and a tile.
inline std::vector<CodecSample> codec_samples() {
  std::vector<CodecSample> samples;
  for (const std::size_t bytes : {0, 1, 7, 32, 65, 1000, 8191, 8192, 8193, 16'384, 16'388, 40'001, 300'000}) {
    add_codec_samples<float, std::uint32_t>(samples, bytes);
    add_codec_samples<double, std::uint64_t>(samples, bytes);
  }
  return samples;
}

}  // namespace trimtab::simulation
