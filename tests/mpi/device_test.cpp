// The contract of Device and Driver, which the simulated GPU and the real one must both keep.
#include <deque>

#include "api/consensus.hpp"
#include "tests/mpi/job.hpp"
#include "tests/simulation/arithmetic_model.hpp"

namespace trimtab::simulation {
namespace {

class DeviceContract : public MpiJob {
 protected:
  void SetUp() override {
    if (test_driver() == nullptr) GTEST_SKIP() << "skipped: no GPU";
  }

  // The returned address stays valid for the test.
  std::byte* on_device(const Bytes& content, std::size_t offset = 0) {
    return buffers_.emplace_back(content, Placement{MemoryKind::device, false, offset}, test_device()).data();
  }

  std::deque<TestBuffer> buffers_;
};

TEST_F(DeviceContract, LocatesEveryKindOfMemoryAndNeverReusesAnId) {
  Driver& driver = *test_driver();
  EXPECT_EQ(driver.locate(&rank_).kind, MemoryKind::host);
  for (const MemoryKind kind : std::span{all_memory_kinds}.subspan(1)) {
    std::byte* memory = test_device()->allocate(kind, 10'000);
    const Location inside = driver.locate(memory + 9000);
    EXPECT_EQ(inside.kind, kind);
    EXPECT_EQ(inside.device, test_device());
    EXPECT_EQ(inside.allocation.base, memory);
    EXPECT_GE(inside.allocation.bytes, 10'000U);
    EXPECT_TRUE(driver.is_alive(inside.allocation));
    test_device()->release(kind, memory);
    memory = test_device()->allocate(kind, 10'000);
    EXPECT_FALSE(driver.is_alive(inside.allocation));
    test_device()->release(kind, memory);
  }
}

TEST_F(DeviceContract, CopiesRowsWithAnyStride) {
  const Bytes source = random_bytes(1000, 1);
  const std::byte* const from = on_device(source);
  for (const std::ptrdiff_t stride : {7, 3, 0, -11}) {
    Bytes actual(100);
    Bytes expected(100);
    for (std::ptrdiff_t row = 0; row < 20; ++row) std::copy_n(&source[500 + row * stride], 5, &expected[row * 5]);
    test_device()->copy({actual.data(), from + 500, 5, 20, 5, stride});
    wait_for(*test_device());
    EXPECT_EQ(actual, expected) << stride;
  }
}

TEST_F(DeviceContract, ExchangesBlocksAtAnyAlignment) {
  for (const auto& [bytes, offset] : {std::pair{4096UL, 0UL}, {4100, 0}, {4096, 4}, {37, 1}}) {
    buffers_.clear();
    const std::array blocks{random_bytes(2 * bytes, 1), random_bytes(2 * bytes, 2)};
    const std::array<const std::byte*, 2> sources{on_device(blocks[0], offset), on_device(blocks[1])};
    const std::array destinations{on_device(Bytes(2 * bytes)), on_device(Bytes(2 * bytes))};
    test_device()->exchange({sources, destinations, bytes, bytes, bytes});
    wait_for(*test_device());
    for (std::size_t d = 0; d < 2; ++d) {
      Bytes expected(2 * bytes);
      for (std::size_t s = 0; s < 2; ++s) std::copy_n(&blocks.at(s)[d * bytes], bytes, &expected[s * bytes]);
      EXPECT_TRUE(buffers_[2 + d].holds(expected)) << bytes << " " << offset;
    }
  }
}

TEST_F(DeviceContract, ReducesEveryTypeByEveryOperatorAlsoInPlace) {
  if (rank_ != 0) return;
  for (const Arithmetic arithmetic : defined_arithmetic()) {
    for (const std::size_t offset : {0, 8}) {
      buffers_.clear();
      std::vector<Bytes> values;
      std::vector<const std::byte*> sources(3);
      for (unsigned source = 0; source < 3; ++source) {
        sources[source] = on_device(values.emplace_back(sample_values(arithmetic.scalar, 1003, source)), offset);
      }
      const Bytes expected = expected_fold(arithmetic, values);
      const std::array destinations{buffers_[1].data(), on_device(Bytes(expected.size()))};
      test_device()->reduce({sources, destinations, expected.size(), arithmetic});
      wait_for(*test_device());
      ASSERT_TRUE(buffers_[1].holds(expected)) << index_of(arithmetic);
      ASSERT_TRUE(buffers_[3].holds(expected)) << index_of(arithmetic);
    }
  }
}

TEST_F(DeviceContract, AnotherProcessMapsExportedMemory) {
  if (ranks_ < 2) GTEST_SKIP() << "skipped: needs two ranks";
  const std::byte* const own = on_device(random_bytes(5000, rank_));
  const Allocation allocation = test_driver()->locate(own).allocation;
  const auto handles = gather_from_all(MPI_COMM_WORLD, test_device()->export_memory(allocation).value());
  const int peer = (rank_ + 1) % ranks_;
  std::byte* const mapping = test_device()->open(handles[peer]);
  ASSERT_NE(mapping, nullptr);
  Bytes seen(5000);
  test_device()->copy({seen.data(), mapping + (own - allocation.base), seen.size()});
  wait_for(*test_device());
  EXPECT_EQ(seen, random_bytes(5000, peer));
  test_device()->close(mapping);
  MPI_Barrier(MPI_COMM_WORLD);
}

}  // namespace
}  // namespace trimtab::simulation
