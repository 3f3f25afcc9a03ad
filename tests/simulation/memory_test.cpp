#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "core/error.hpp"
#include "core/text.hpp"
#include "memory/host_copy.hpp"
#include "memory/host_fold.hpp"
#include "memory/pool.hpp"
#include "tests/simulation/arithmetic_model.hpp"
#include "tests/simulation/simulated_driver.hpp"
#include "transport/arena.hpp"

namespace trimtab::simulation {
namespace {

class HostFolds : public testing::TestWithParam<InstructionSet> {};

TEST_P(HostFolds, MatchTheModelAtEveryLengthAndInPlace) {
  if (GetParam() > best_instruction_set()) GTEST_SKIP() << "skipped: this processor lacks the instructions";
  for (const Arithmetic arithmetic : defined_arithmetic()) {
    for (const std::size_t count : {1, 7, 64, 333}) {
      std::vector<Bytes> values;
      std::vector<const std::byte*> sources(2 + count % 4);
      for (std::size_t source = 0; source < sources.size(); ++source) {
        sources[source] = values.emplace_back(sample_values(arithmetic.scalar, count, source)).data();
      }
      const Bytes expected = expected_fold(arithmetic, values);
      host_fold(arithmetic, GetParam())(sources, values[1].data(), expected.size());
      ASSERT_EQ(values[1], expected) << "arithmetic " << index_of(arithmetic) << ", count " << count;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, HostFolds,
                         testing::Values(InstructionSet::baseline, InstructionSet::avx2, InstructionSet::avx512));

TEST(StreamBytes, CopiesExactlyTheRangeAtAnyAlignment) {
  const Bytes from = random_bytes(1000, 1);
  for (std::ptrdiff_t offset = 0; offset < 70; ++offset) {
    for (const std::size_t bytes : {0, 1, 63, 64, 129, 900}) {
      Bytes actual(from.size());
      Bytes expected = actual;
      std::copy_n(from.begin() + 3, bytes, expected.begin() + offset);
      stream_bytes(actual.data() + offset, from.data() + 3, bytes);
      ASSERT_EQ(actual, expected) << offset << " " << bytes;
    }
  }
}

TEST(Pool, KeepsNoMoreIdleMemoryThanItsLimitAndPinsNothingLarger) {
  SimulatedDriver driver{{}};
  Device& device = driver.start(0);
  Pool pool{256 * kibibyte};
  std::vector<Allocation> allocations;
  {
    std::vector<Scratch> blocks;
    for (int block = 0; block < 5; ++block) {
      allocations.push_back(
          driver.locate(blocks.emplace_back(pool.on_host(128 * kibibyte, &device)).data()).allocation);
    }
    EXPECT_EQ(pool.on_host(mebibyte, &device).kind(), MemoryKind::host);
  }
  EXPECT_TRUE(pool.on_device(mebibyte, device));
  EXPECT_EQ(std::ranges::count_if(allocations, [&](const Allocation& one) { return driver.is_alive(one); }), 2);
}

TEST(Arena, NeverOverlapsAndJoinsWhatIsGivenBack) {
  Arena arena{{100, 1000}};
  std::mt19937 random{1};
  std::vector<Extent> taken;
  for (int step = 0; step < 2000; ++step) {
    if (const auto extent = arena.take(1 + random() % 200)) {
      ASSERT_TRUE(extent->offset >= 100 && extent->end() <= 1100);
      for (const Extent& other : taken) ASSERT_TRUE(extent->end() <= other.offset || other.end() <= extent->offset);
      taken.push_back(*extent);
      continue;
    }
    std::swap(taken[random() % taken.size()], taken.back());
    arena.give_back(taken.back());
    taken.pop_back();
  }
  for (const Extent& extent : taken) arena.give_back(extent);
  EXPECT_TRUE(arena.take(1000));
}

TEST(Segment, IsNamelessPrivateToTheUserAndNotMistakenForAnotherFile) {
  const Segment created{4096};
  const Segment attached{created.address()};
  created.data()[7] = std::byte{42};
  EXPECT_EQ(attached.data()[7], std::byte{42});

  namespace fs = std::filesystem;
  const fs::path descriptor = fmt::format("/proc/self/fd/{}", created.address().descriptor);
  EXPECT_EQ(fs::hard_link_count(descriptor), 0U);
  EXPECT_EQ(fs::status(descriptor).permissions(), fs::perms::owner_read | fs::perms::owner_write);

  Segment::Address wrong = created.address();
  ++wrong.inode;
  EXPECT_THROW(Segment{wrong}, Error);
  wrong.descriptor = STDERR_FILENO;
  EXPECT_THROW(Segment{wrong}, Error);
}

}  // namespace
}  // namespace trimtab::simulation
