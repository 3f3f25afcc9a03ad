// The contract of Device::encode and Device::decode: the GPU, simulated or real, and the host read each other's
// streams.
#include "memory/codec.hpp"
#include "tests/mpi/job.hpp"
#include "tests/simulation/codec_samples.hpp"

namespace trimtab::simulation {
namespace {

class DeviceCodec : public testing::Test {
 protected:
  void SetUp() override {
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (device_ == nullptr) GTEST_SKIP() << "skipped: no GPU";
    if (rank != 0) GTEST_SKIP() << "skipped: one rank is enough";
    report_.emplace(Bytes(2 * sizeof(std::uint64_t)), Placement{MemoryKind::pinned}, device_);
  }

  // Words of pinned memory for the GPU to write.
  std::uint64_t* reported(std::size_t index = 0) { return reinterpret_cast<std::uint64_t*>(report_->data()) + index; }

  // Whether the GPU reports damage.
  bool decode(const Bytes& stream, std::size_t word_size, const TestBuffer& plain, std::size_t bytes) {
    const TestBuffer encoded{stream, on_gpu_, device_};
    *reported() = 0;
    device_->decode({encoded.data(), stream.size(), word_size, plain.data(), bytes, reported()});
    wait_for(*device_);
    return *reported() != 0;
  }

  Device* device_ = test_device();
  Placement on_gpu_{MemoryKind::device};
  std::optional<TestBuffer> report_;
};

TEST_F(DeviceCodec, EncodesWhatTheHostDecodesAndAsTightly) {
  for (const auto& [name, word_size, data] : codec_samples()) {
    const std::size_t bound = encoded_bound(data.size());
    const TestBuffer plain{data, on_gpu_, device_};
    const TestBuffer encoded{Bytes(bound), on_gpu_, device_};
    *reported() = 0;
    device_->encode({plain.data(), data.size(), word_size, encoded.data(), reported()});
    wait_for(*device_);
    ASSERT_EQ(*reported(), stream_of(data, word_size).size()) << name;

    Bytes stream = encoded.read(*reported());
    Bytes restored(data.size());
    ASSERT_NO_THROW(decode_on_host(stream.data(), stream.size(), word_size, restored.data(), data.size())) << name;
    ASSERT_TRUE(plain.holds(restored)) << name;
    ASSERT_TRUE(restored == data) << "the input changed: " << name;
    stream.resize(bound);
    ASSERT_TRUE(encoded.holds(stream)) << "written past the stream's end: " << name;
  }
}

TEST_F(DeviceCodec, DecodesWhatTheHostEncodes) {
  for (const auto& [name, word_size, data] : codec_samples()) {
    const TestBuffer plain{random_bytes(data.size(), 7), on_gpu_, device_};
    ASSERT_FALSE(decode(stream_of(data, word_size), word_size, plain, data.size())) << name;
    ASSERT_TRUE(plain.holds(data)) << name;
  }
}

// With more tiles than a GPU runs at once.
TEST_F(DeviceCodec, KeepsLongEncodingsApartWhenQueuedTogether) {
  const Bytes data = wave_field<float>(12'000'004, 0);
  const TestBuffer plain{data, on_gpu_, device_};
  const Bytes room(encoded_bound(data.size()));
  const std::array encoded{TestBuffer{room, on_gpu_, device_}, TestBuffer{room, on_gpu_, device_}};
  for (const std::size_t i : {0, 1}) {
    device_->encode({plain.data(), data.size(), 4U << i, encoded.at(i).data(), reported(i)});
  }
  wait_for(*device_);
  for (const std::size_t i : {0, 1}) {
    ASSERT_LE(*reported(i), room.size()) << i;
    const TestBuffer restored{Bytes(data.size()), on_gpu_, device_};
    device_->decode({encoded.at(i).data(), *reported(i), 4U << i, restored.data(), data.size()});
    wait_for(*device_);
    ASSERT_TRUE(restored.holds(data)) << i;
  }
}

TEST_F(DeviceCodec, ReportsADamagedStreamAndStaysInItsBuffer) {
  constexpr std::size_t bytes = 32'700;
  for (const std::size_t word_size : {4, 8}) {
    const Bytes wave = word_size == 4 ? wave_field<float>(bytes, 99'999) : wave_field<double>(bytes, 99'999);
    const Bytes sound = stream_of(wave, word_size);
    const TestBuffer plain{wave, on_gpu_, device_};
    for (const std::size_t length : {std::size_t{8}, sound.size() / 2, sound.size() - 1}) {
      EXPECT_TRUE(decode({sound.data(), sound.data() + length}, word_size, plain, bytes)) << "cut to " << length;
    }
    // Both halves of a length, both ends of an offset, and a width.
    for (const std::size_t at : {0, 1, 4, 7, 40}) {
      Bytes stream = sound;
      stream[at] ^= std::byte{0x81};
      EXPECT_TRUE(decode(stream, word_size, plain, bytes)) << "changed at " << at << " in words of " << word_size;
    }
    EXPECT_TRUE(plain.holds(plain.read(bytes))) << "the decoder wrote outside its buffer";
  }
}

}  // namespace
}  // namespace trimtab::simulation
