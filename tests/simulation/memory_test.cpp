#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <random>
#include <set>

#include "core/error.hpp"
#include "core/text.hpp"
#include "datatype/outline.hpp"
#include "datatype/region.hpp"
#include "datatype/staged.hpp"
#include "memory/extended.hpp"
#include "memory/host_copy.hpp"
#include "memory/host_fold.hpp"
#include "memory/pool.hpp"
#include "memory/transfer_batch.hpp"
#include "tests/simulation/arithmetic_model.hpp"
#include "tests/simulation/simulated_driver.hpp"
#include "transport/arena.hpp"
#include "transport/regions.hpp"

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
        sources[source] = values.emplace_back(awkward_values(arithmetic.scalar, count, source)).data();
      }
      Bytes result = values[1];
      sources[1] = result.data();
      host_fold(arithmetic, GetParam())(sources, result.data(), result.size());
      ASSERT_TRUE(is_fold_of(result, arithmetic, values)) << "count " << count;
    }
  }
}

TEST_P(HostFolds, RoundEveryHalfToNearestEven) {
  if (GetParam() > best_instruction_set()) GTEST_SKIP() << "skipped: this processor lacks the instructions";
  std::vector<Bytes> values{Bytes(2 << 16), random_bytes(2 << 16, 1)};
  for (std::size_t bits = 0; bits < 1 << 16; ++bits) std::memcpy(&values[0][2 * bits], &bits, 2);
  for (const Arithmetic arithmetic : defined_arithmetic()) {
    if (arithmetic.scalar != Scalar::f16 && arithmetic.scalar != Scalar::bf16) continue;
    Bytes result(values[0].size());
    const std::array<const std::byte*, 2> sources{values[0].data(), values[1].data()};
    host_fold(arithmetic, GetParam())(sources, result.data(), result.size());
    ASSERT_TRUE(is_fold_of(result, arithmetic, values));
  }
}

INSTANTIATE_TEST_SUITE_P(, HostFolds,
                         testing::Values(InstructionSet::baseline, InstructionSet::avx2, InstructionSet::avx512));

// Runs of ones and zeros, at exponents that cancel, overflow and underflow, find the errors that random bits miss.
Extended testing_extended(std::mt19937_64& random) {
  constexpr std::uint64_t ones = ~std::uint64_t{0};
  const std::uint64_t run = ones >> random() % 64 << random() % 64;
  const std::array<std::uint64_t, 5> significands{random(), run, ~run, run ^ ones >> random() % 64, 0};
  constexpr std::array centres{0, 0, Extended::bias / 2, Extended::bias, Extended::bias, Extended::top_exponent};
  const int spread = random() % 2 == 0 ? 2 : 70;
  const int exponent =
      std::clamp(centres.at(random() % centres.size()) + static_cast<int>(random() % (2 * spread + 1)) - spread, 0,
                 Extended::top_exponent);
  std::uint64_t significand = significands.at(random() % significands.size());
  if (exponent != 0 && random() % 50 != 0) significand |= Extended::integer_bit;
  return Extended::of(random() % 2 == 0, exponent, significand);
}

TEST(Extended, AddsMultipliesAndComparesAsTheProcessorDoes) {
  if (std::numeric_limits<long double>::digits != 64) GTEST_SKIP() << "skipped: long double has another format";
  const auto real = [](Extended value) {
    long double number = 0;
    std::memcpy(&number, &value, std::min(sizeof number, sizeof value));
    return number;
  };
  const auto agrees = [](Extended own, long double number) {
    return std::isnan(number) ? own.is_nan() : std::memcmp(&own, &number, 10) == 0 && own.upper >> 16 == 0;
  };
  std::mt19937_64 random{1};
  for (int round = 0; round < 400'000; ++round) {
    const Extended left = testing_extended(random);
    const Extended right = testing_extended(random);
    const std::array facts{agrees(extended::add(left, right), real(left) + real(right)),
                           agrees(extended::multiply(left, right), real(left) * real(right)),
                           (left < right) == (real(left) < real(right)),
                           (left == right) == (real(left) == real(right))};
    ASSERT_EQ(facts, (std::array{true, true, true, true}))
        << "+ * < == of " << std::hex << left.upper << ":" << left.significand << " and " << right.upper << ":"
        << right.significand;
  }
}

TEST(HostCopies, CopyExactlyTheRangeAtAnyAlignment) {
  const Bytes from = random_bytes(10'000, 1);
  for (std::ptrdiff_t offset = 0; offset < 70; ++offset) {
    for (const std::size_t bytes : {0, 1, 63, 64, 129, 900, 4095, 4096, 4400, 9001}) {
      Bytes expected(from.size());
      std::copy_n(from.begin() + 3, bytes, expected.begin() + offset);
      for (const auto copy : {stream_bytes, copy_to_shared, copy_from_shared}) {
        Bytes actual(from.size());
        copy(actual.data() + offset, from.data() + 3, bytes);
        ASSERT_EQ(actual, expected) << offset << " " << bytes;
      }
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

TEST(Pool, ReusesThousandsOfSmallPinnedBlocksAndSaysWhenPinningIsRefused) {
  SimulatedDriver driver{{}};
  Device& device = driver.start(0);
  Pool pool{2000 * (4 * kibibyte)};
  for (int round = 0; round < 2; ++round) {
    std::vector<Scratch> blocks(2000);
    std::set<std::byte*> distinct;
    for (Scratch& block : blocks) distinct.insert((block = pool.pinned(100, device)).data());
    EXPECT_EQ(distinct.size(), blocks.size());
    EXPECT_EQ(driver.counters.allocations, blocks.size());
  }
  driver.faults.allocate_pinned = true;
  EXPECT_TRUE(pool.pinned(100, device));
  EXPECT_FALSE(pool.pinned(100'000, device));
}

TEST(Pattern, CountsPastFourGibibytes) {
  const Pattern pattern{.level_count = 2, .levels = {{6 * gibibyte, -(std::ptrdiff_t{1} << 40)}, {24, 32}}};
  EXPECT_EQ(pattern.offset_of(24 * (gibibyte / 5) + 7), static_cast<std::ptrdiff_t>(32 * (gibibyte / 5) + 7));
  EXPECT_EQ(pattern.offset_of(12 * gibibyte + 25), 33 - (std::ptrdiff_t{2} << 40));
}

TEST(Pattern, FindsEveryByteOfATableWhoseRunsDifferWidely) {
  for (const std::size_t runs : {2, 3, 64, 100}) {
    for (const std::size_t long_run : {std::size_t{0}, runs / 2, runs - 1}) {
      Layout layout;
      std::vector<std::ptrdiff_t> offsets;
      for (std::size_t run = 0; run < runs; ++run) {
        const std::size_t bytes = run == long_run ? 4096 : 1 + run % 3;
        const std::ptrdiff_t start = offsets.empty() ? 0 : offsets.back() + 2;
        layout.append(std::make_shared<const Layout>(bytes), start, 1, 0);
        for (std::size_t byte = 0; byte < bytes; ++byte) offsets.push_back(start + static_cast<std::ptrdiff_t>(byte));
      }
      const RegionOutline outline = outline_of({nullptr, &layout, 1});
      const PatternTable table = outline.make_table();
      const Pattern pattern = outline.with_table(table, reinterpret_cast<const std::byte*>(table.runs.data())).pattern;
      for (std::size_t position = 0; position < offsets.size(); ++position) {
        ASSERT_EQ(pattern.offset_of(position), offsets[position]) << position << " of " << runs << " runs";
      }
    }
  }
}

TEST(TransferBatch, UsesTheWidestWordThatBothSidesAllow) {
  alignas(16) std::array<std::byte, 32> memory{};
  const auto word_bytes = [](const Region& to, const Region& from) {
    LargeBatch batch;
    const Transfer transfer{to, from, 1000};
    fill_batch(batch, &transfer, 1, {});
    return 1 << batch.transfers[0].word_shift;
  };
  const Pattern column{.level_count = 1, .word_bytes = 8, .levels = {{8, 800}}};
  EXPECT_EQ(word_bytes({&memory[3]}, {&memory[19]}), 16);
  EXPECT_EQ(word_bytes({&memory[1]}, {&memory[5]}), 4);
  EXPECT_EQ(word_bytes({&memory[3]}, {memory.data(), column, 3}), 8);
  EXPECT_EQ(word_bytes({&memory[2]}, {&memory[2], column}), 2);
}

class SimulatedKernels : public testing::Test {
 protected:
  // Blocks of 8 bytes at uneven distances.
  static Layout scattered(std::ptrdiff_t blocks) {
    const auto block = std::make_shared<const Layout>(8);
    Layout layout;
    for (std::ptrdiff_t index = 0; index < blocks; ++index)
      layout.append(block, 32 * index + index * index % 3 * 8, 1, 0);
    layout.set_extent(32 * blocks);
    return layout;
  }

  Buffer buffer_of(const Layout& layout, MemoryKind kind = MemoryKind::device, int gpu = 0) {
    Buffer buffer{driver_.start(gpu).allocate(kind, layout.extent()), &layout, 1};
    buffer.location = locate(buffer, driver_);
    return buffer;
  }

  SimulatedDriver driver_{{.gpus = 2}};
  Device& device_ = driver_.start(0);
  Pool pool_{16 * mebibyte};
};

TEST_F(SimulatedKernels, AreNotGivenAnArrayOfWhichOnlyTheStartIsPinned) {
  std::vector<std::byte> array(8192);
  ASSERT_TRUE(device_.pin(array.data(), 4096));
  const Layout byte{1};
  EXPECT_EQ(locate({array.data(), &byte, 4096}, driver_).kind, MemoryKind::pinned);
  EXPECT_EQ(locate({array.data(), &byte, 4097}, driver_).kind, MemoryKind::host);

  // The second of two blocks ends with the pinned part, lies across its end, or lies beyond it.
  for (const std::ptrdiff_t distance : {4088, 4092, 5000}) {
    Layout blocks;
    blocks.append(std::make_shared<const Layout>(8), 0, 2, distance);
    Buffer buffer{array.data(), &blocks, 1};
    buffer.location = locate(buffer, driver_);
    EXPECT_EQ(buffer.location.kind, distance == 4088 ? MemoryKind::pinned : MemoryKind::host) << distance;
    EXPECT_EQ(region_of(buffer, pool_).has_value(), distance == 4088) << distance;
  }
}

TEST_F(SimulatedKernels, GpuMemoryIsFoundBetweenTwoHostArraysNearby) {
  const auto middle = reinterpret_cast<std::ptrdiff_t>(device_.allocate(MemoryKind::device, 4096));
  Layout absolute;
  for (const std::ptrdiff_t at : {middle - 10'000, middle, middle + 30'000}) {
    absolute.append(std::make_shared<const Layout>(8), at, 1, 0);
  }
  EXPECT_EQ(locate({nullptr, &absolute, 1}, driver_).kind, MemoryKind::device);
}

TEST_F(SimulatedKernels, StagingManyBlocksTakesOneUploadAndThenOneLaunchEachTime) {
  const Layout layout = scattered(100'000);
  const Staged staged = Staged::on_host(buffer_of(layout), Arrangement::packed, pool_);
  for (int round = 0; round < 2; ++round) {
    for (Task task = round == 0 ? staged.load() : staged.store(); !task.done();) task.step();
  }
  EXPECT_EQ(driver_.counters.copies, 1U);
  EXPECT_EQ(driver_.counters.kernels, 2U);
}

TEST_F(SimulatedKernels, DozensOfStridedTransfersOrHundredsOfDenseOnesShareALaunch) {
  std::byte* const memory = device_.allocate(MemoryKind::device, 64 * kibibyte);
  const auto launches = [&](std::size_t count, const Pattern& pattern) {
    std::vector<Transfer> transfers;
    for (std::size_t index = 1; index <= count; ++index) {
      transfers.push_back({{memory + 65 * index}, {memory, pattern}, 32});
      transfers.push_back({});
    }
    const std::size_t before = driver_.counters.kernels;
    device_.transfer(transfers);
    wait_for(device_);
    return driver_.counters.kernels - before;
  };
  EXPECT_EQ(launches(40, {.level_count = 1, .word_bytes = 8, .levels = {{8, 16}}}), 1U);
  EXPECT_EQ(launches(256, {}), 1U);
  EXPECT_EQ(launches(257, {}), 2U);
}

TEST_F(SimulatedKernels, ADenseTransferTouchesNothingBeyondEitherEnd) {
  for (std::size_t bytes = 17; bytes < 100; ++bytes) {
    std::byte* const from = device_.allocate(MemoryKind::pinned, bytes);
    std::byte* const to = device_.allocate(MemoryKind::pinned, bytes + 16);
    const Bytes content = random_bytes(bytes, bytes);
    std::ranges::copy(content, from);
    for (std::size_t shift = 1; shift < 16; ++shift) {
      device_.transfer(std::array{Transfer{{to + shift}, {from}, bytes}});
      wait_for(device_);
      ASSERT_TRUE(std::equal(content.begin(), content.end(), to + shift)) << bytes << " bytes to " << shift;
    }
  }
}

TEST_F(SimulatedKernels, EachGpuHasItsOwnTableWhoseRoomIsReusedWhenTheTypeHasGone) {
  std::set<const PatternRun*> tables;
  for (int round = 0; round < 20; ++round) {
    const Layout layout = scattered(10);
    for (int gpu = 0; gpu < 2; ++gpu) {
      const PatternRun* const table =
          region_of(buffer_of(layout, MemoryKind::device, gpu), pool_)->region.pattern.table;
      EXPECT_EQ(driver_.locate(table).device, &driver_.start(gpu));
      tables.insert(table);
      wait_for(driver_.start(gpu));
    }
  }
  EXPECT_EQ(tables.size(), 2U);
}

TEST_F(SimulatedKernels, ALayoutOutlivesAPool) {
  const Layout layout = scattered(10);
  const Buffer buffer = buffer_of(layout);
  for (std::size_t round = 1; round <= 2; ++round) {
    Pool brief{mebibyte};
    EXPECT_TRUE(region_of(buffer, brief));
    wait_for(device_);
    EXPECT_EQ(driver_.counters.copies, round);
  }
}

TEST_F(SimulatedKernels, ThereIsNoRegionWhereKernelsCannotServe) {
  const Layout layout = scattered(10);
  const Buffer buffer = buffer_of(layout);
  driver_.faults.allocate_device = true;
  EXPECT_FALSE(region_of(buffer, pool_));
  driver_.faults.allocate_device = false;
  EXPECT_TRUE(region_of(buffer, pool_));

  Bytes pageable(8192);
  const auto serves_with = [&](const std::byte* other) {
    Layout parts;
    for (const std::byte* part : {static_cast<const std::byte*>(buffer.base), other}) {
      parts.append(std::make_shared<const Layout>(8), reinterpret_cast<std::ptrdiff_t>(part), 1, 0);
    }
    Buffer both{nullptr, &parts, 1};
    both.location = locate(both, driver_);
    return region_of(both, pool_).has_value();
  };
  EXPECT_TRUE(serves_with(buffer_of(layout, MemoryKind::pinned).base));
  EXPECT_FALSE(serves_with(pageable.data()));
  EXPECT_FALSE(serves_with(buffer_of(layout, MemoryKind::device, 1).base));

  const Layout byte{1};
  ASSERT_TRUE(device_.pin(pageable.data(), 4096));
  EXPECT_TRUE(region_of({pageable.data(), &byte, 4096, driver_.locate(pageable.data())}, pool_));
  EXPECT_FALSE(region_of({pageable.data(), &byte, 4097, locate(pageable.data(), 4097, driver_)}, pool_));

  SimulatedDriver bare{{.kernels = false}};
  std::byte* const memory = bare.start(0).allocate(MemoryKind::device, 1);
  EXPECT_FALSE(region_of({memory, &byte, 1, bare.locate(memory)}, pool_));
}

TEST_F(SimulatedKernels, RefusePageableMemory) {
  Bytes pageable(64);
  driver_.faults.pin = true;
  EXPECT_FALSE(device_.pin(pageable.data(), pageable.size()));
  device_.transfer(std::array{Transfer{{device_.allocate(MemoryKind::device, 64)}, {pageable.data()}, 64}});
  EXPECT_DEATH(wait_for(device_), "pageable");
}

TEST_F(SimulatedKernels, FetchTheManagedPagesThatTheyTouch) {
  constexpr std::size_t page_bytes = 4096;
  std::byte* const managed = device_.allocate(MemoryKind::managed, 4 * page_bytes);
  EXPECT_FALSE(device_.resides_on_host(managed, 4 * page_bytes));
  driver_.place_pages(managed, 3 * page_bytes, true);
  EXPECT_TRUE(device_.resides_on_host(managed, 4 * page_bytes));
  *managed = std::byte{7};
  device_.transfer(std::array{Transfer{{managed + 2 * page_bytes}, {managed}, 2 * page_bytes}});
  wait_for(device_);
  EXPECT_EQ(managed[2 * page_bytes], std::byte{7});
  EXPECT_EQ(driver_.counters.faulted_pages, 3U);
  EXPECT_FALSE(device_.resides_on_host(managed, page_bytes));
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

TEST(Regions, LieSideBySideInRankOrderAndOutliveTheirOwners) {
  constexpr std::size_t region_bytes = std::size_t{64} << 10U;
  std::optional<Regions> first{std::in_place, region_bytes};
  Regions second{region_bytes};
  const std::array addresses{first->own()->address(), second.own()->address()};
  first->join(addresses, 0);
  second.join(addresses, 1);
  first->data()[region_bytes - 1] = std::byte{1};
  first->data()[region_bytes] = std::byte{2};
  first.reset();
  EXPECT_EQ(second.data()[region_bytes - 1], std::byte{1});
  EXPECT_EQ(second.data()[region_bytes], std::byte{2});
  EXPECT_EQ(second.own()->data()[0], std::byte{2});
  EXPECT_THROW(Regions{region_bytes}.join(addresses, 1), Error);
}

}  // namespace
}  // namespace trimtab::simulation
