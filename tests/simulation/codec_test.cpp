#include "memory/codec.hpp"

#include "core/error.hpp"
#include "core/text.hpp"
#include "tests/simulation/codec_samples.hpp"

namespace trimtab::simulation {
namespace {

// The complaint, if any.
std::string damage_in(const Bytes& stream, std::size_t word_size, std::size_t bytes) {
  const TestBuffer plain{Bytes(bytes), {}, nullptr};
  std::string complaint;
  try {
    decode_on_host(stream.data(), stream.size(), word_size, plain.data(), bytes);
  } catch (const Error& error) {
    complaint = error.what();
  }
  EXPECT_TRUE(plain.holds(plain.read(bytes))) << "the decoder wrote outside its buffer";
  return complaint;
}

TEST(HostCodec, RestoresEveryBitAtAnyLengthAndAlignment) {
  for (const auto& [name, word_size, data] : codec_samples()) {
    const std::size_t bound = encoded_bound(data.size());
    const TestBuffer plain{data, {.offset = 1}, nullptr};
    const TestBuffer stream{Bytes(bound), {.offset = 3}, nullptr};
    const TestBuffer restored{random_bytes(data.size(), 7), {.offset = 5}, nullptr};
    const std::size_t length = encode_on_host(plain.data(), data.size(), word_size, stream.data());
    ASSERT_LE(length, bound) << name;
    Bytes expected = stream_of(data, word_size);
    expected.resize(bound);
    ASSERT_TRUE(stream.holds(expected)) << name;
    decode_on_host(stream.data(), length, word_size, restored.data(), data.size());
    ASSERT_TRUE(restored.holds(data)) << name;
  }
}

TEST(HostCodec, WritesTheDocumentedFormat) {
  // The third differences of 1, 4, 9, .. are 1, 1, 0, ..: two residuals of 2, at a width of 2 bits.
  const Bytes squares = generated<std::uint32_t>(64, [](std::size_t i) { return (i + 1) * (i + 1); });
  const std::vector<std::uint64_t> expected{16 * 65536 + 4, 0, 0x00'0a'00'02, 0};
  EXPECT_EQ(stream_of(squares, 4), generated<std::uint64_t>(32, [&](std::size_t i) { return expected[i]; }));
}

TEST(HostCodec, HalvesASmoothFieldInChunks) {
  std::size_t encoded_bytes = 0;
  for (std::size_t chunk = 0; chunk < 64; ++chunk) {
    encoded_bytes += stream_of(wave_field<float>(mebibyte, chunk * mebibyte / sizeof(float)), sizeof(float)).size();
  }
  EXPECT_LT(encoded_bytes, 32 * mebibyte);
}

TEST(HostCodec, AddsAThousandthToNoise) {
  for (const std::size_t word_size : {4, 8}) {
    EXPECT_LE(stream_of(random_bytes(mebibyte, 1), word_size).size(), mebibyte + mebibyte / 1000);
  }
}

TEST(HostCodec, RefusesAStreamThatIsCutShortAnywhere) {
  const Bytes whole = stream_of(wave_field<float>(9000, 1'000'000), 4);
  for (std::size_t length = 0; length < whole.size(); length += 5) {
    ASSERT_NE(damage_in({whole.data(), whole.data() + length}, 4, 9000).find("is damaged: tile"), std::string::npos)
        << length;
  }
}

TEST(HostCodec, RefusesAnyFlippedBitOfTheDirectoryOrAWidthAndSurvivesAllOthers) {
  for (const std::size_t word_size : {4, 8}) {
    const std::size_t bytes = word_size * 8 * 20;
    const Bytes wave = word_size == 4 ? wave_field<float>(bytes, 99'999) : wave_field<double>(bytes, 99'999);
    const Bytes sound = stream_of(wave, word_size);
    for (std::size_t bit = 0; bit < 8 * sound.size(); ++bit) {
      Bytes stream = sound;
      stream[bit / 8] ^= std::byte{1} << bit % 8;
      const bool structural = bit / 8 < 8 || (bit / 8 >= 16 && bit / 8 < 16 + 20);
      ASSERT_EQ(!damage_in(stream, word_size, bytes).empty(), structural) << word_size << ", bit " << bit;
    }
  }
}

TEST(HostCodec, RefusesAWidthBeyondTheWordEvenIfTheLengthAgrees) {
  Bytes stream = stream_of(Bytes(1024), 4);
  stream.resize(stream.size() + 48);
  stream[0] = std::byte{32 + 33};
  stream[16] = std::byte{33};
  EXPECT_NE(damage_in(stream, 4, 1024).find("widths"), std::string::npos);
}

}  // namespace
}  // namespace trimtab::simulation
