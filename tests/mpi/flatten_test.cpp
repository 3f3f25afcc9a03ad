// Random nested datatypes, against MPI_Pack and MPI_Unpack.
#include "datatype/flatten.hpp"

#include <fmt/format.h>

#include <deque>
#include <numeric>
#include <random>

#include "core/text.hpp"
#include "datatype/buffer.hpp"
#include "datatype/region.hpp"
#include "datatype/staged.hpp"
#include "tests/mpi/job.hpp"

namespace trimtab::simulation {
namespace {

// No type made here maps a byte twice, so each may be received into.
class RandomTypes {
 public:
  // Types of only 16-byte numbers let kernels use their widest words.
  explicit RandomTypes(unsigned seed, bool wide = false) : random_{seed}, wide_{wide} {}
  RandomTypes(const RandomTypes&) = delete;
  RandomTypes& operator=(const RandomTypes&) = delete;
  ~RandomTypes() {
    for (MPI_Datatype& type : made_) MPI_Type_free(&type);
  }

  MPI_Datatype make(int depth) {
    const std::array leaves{MPI_CHAR, MPI_SHORT, MPI_INT, MPI_DOUBLE, MPI_SHORT_INT, MPI_DOUBLE_INT};
    if (depth == 0) return wide_ ? MPI_C_DOUBLE_COMPLEX : leaves.at(below(leaves.size()));
    MPI_Datatype type = combine(make(depth - 1), depth);
    MPI_Type_commit(&type);
    return made_.emplace_back(type);
  }

 private:
  int below(int bound) { return static_cast<int>(random_() % bound); }

  static MPI_Aint extent_of(MPI_Datatype type) {
    MPI_Aint lower = 0;
    MPI_Aint extent = 0;
    MPI_Type_get_extent(type, &lower, &extent);
    return extent;
  }

  MPI_Datatype combine(MPI_Datatype old, int depth) {
    const int count = 1 + below(3);
    const int length = 1 + below(3);
    const int stride = (length + below(3)) * (below(4) == 0 && length > 1 ? -1 : 1);
    const std::array lengths{length, below(3), 1 + below(2)};
    std::array places{0, 3 + below(2), -4};
    std::ranges::shuffle(places, random_);
    const MPI_Aint extent = extent_of(old);
    const std::array<MPI_Aint, 3> offsets{places[0] * extent, places[1] * extent, places[2] * extent};
    MPI_Datatype type = MPI_DATATYPE_NULL;
    switch (below(12)) {
      case 0: MPI_Type_contiguous(count, old, &type); break;
      case 1: MPI_Type_vector(count, length, stride, old, &type); break;
      case 2: MPI_Type_create_hvector(count, length, stride * extent, old, &type); break;
      case 3: MPI_Type_indexed(count, lengths.data(), places.data(), old, &type); break;
      case 4: MPI_Type_create_hindexed(count, lengths.data(), offsets.data(), old, &type); break;
      case 5: MPI_Type_create_indexed_block(count, length, places.data(), old, &type); break;
      case 6: MPI_Type_create_hindexed_block(count, length, offsets.data(), old, &type); break;
      case 7: MPI_Type_dup(old, &type); break;
      case 8: return padded(old, 8L * below(3));
      case 9: return structure(old, make(depth - 1));
      case 10: return subarray(old);
      default: return darray(old);
    }
    return type;
  }

  static MPI_Datatype padded(MPI_Datatype old, MPI_Aint padding) {
    MPI_Aint lower = 0;
    MPI_Aint span = 0;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_get_true_extent(old, &lower, &span);
    MPI_Type_create_resized(old, lower - padding, span + 2 * padding, &type);
    return type;
  }

  MPI_Datatype structure(MPI_Datatype first, MPI_Datatype second) {
    std::array<MPI_Aint, 2> lower{};
    std::array<MPI_Aint, 2> span{};
    MPI_Type_get_true_extent(first, lower.data(), span.data());
    MPI_Type_get_true_extent(second, &lower[1], &span[1]);
    const std::array<MPI_Aint, 2> offsets{0, lower[0] + span[0] - lower[1] + (wide_ ? 16L : 1L) * below(2)};
    const std::array lengths{1, 1};
    const std::array types{first, second};
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_struct(2, lengths.data(), offsets.data(), types.data(), &type);
    return padded(made_.emplace_back(type), 0);
  }

  int order() { return below(2) == 0 ? MPI_ORDER_C : MPI_ORDER_FORTRAN; }

  MPI_Datatype subarray(MPI_Datatype old) {
    const std::array starts{below(2), below(3), below(2)};
    const std::array kept{1 + below(2), 1 + below(3), 1 + below(2)};
    const std::array sizes{starts[0] + kept[0] + below(2), starts[1] + kept[1] + below(2), starts[2] + kept[2]};
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_subarray(1 + below(3), sizes.data(), kept.data(), starts.data(), order(), old, &type);
    return type;
  }

  MPI_Datatype darray(MPI_Datatype old) {
    std::array<int, 2> sizes{};
    std::array<int, 2> distributions{};
    std::array<int, 2> blocks{};
    std::array<int, 2> grid{};
    for (std::size_t d = 0; d < 2; ++d) {
      distributions.at(d) = std::array{MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE}.at(below(3));
      grid.at(d) = 1 + below(3);
      sizes.at(d) = 5 + below(3);
      blocks.at(d) = distributions.at(d) == MPI_DISTRIBUTE_CYCLIC && below(2) == 0 ? 2 : MPI_DISTRIBUTE_DFLT_DARG;
    }
    const int processes = grid[0] * grid[1];
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_darray(processes, below(processes), 2, sizes.data(), distributions.data(), blocks.data(),
                           grid.data(), order(), old, &type);
    return type;
  }

  std::mt19937 random_;
  bool wide_;
  std::vector<MPI_Datatype> made_;
};

TEST_F(MpiJob, FlattenedTypesPackAndUnpackAsMpiDoes) {
  for (unsigned round = 0; round < 400; ++round) {
    const unsigned seed = round + 1000 * rank_ + 10'000 * ranks_;
    RandomTypes types{seed};
    MPI_Datatype type = types.make(static_cast<int>(round % 4));
    const auto layout = flatten(type);
    const int count = 1 + static_cast<int>(seed % 3);
    const Footprint footprint = layout->footprint(count);
    const int bytes = count * static_cast<int>(layout->bytes());

    Bytes memory = random_bytes(footprint.bytes(), seed);
    Bytes ours(bytes);
    Bytes theirs(bytes);
    int position = 0;
    copy_out_of({displace(memory.data(), -footprint.begin), layout.get(), std::size_t(count)}, {ours.data()});
    MPI_Pack(displace(memory.data(), -footprint.begin), count, type, theirs.data(), bytes, &position, MPI_COMM_SELF);
    ASSERT_TRUE(ours == theirs) << "seed " << seed;
    ASSERT_EQ(layout->is_dense(count), ours == memory) << "seed " << seed;

    Bytes packed = random_bytes(bytes, seed + 1);
    ours = theirs = memory;
    position = 0;
    copy_into({displace(ours.data(), -footprint.begin), layout.get(), std::size_t(count)}, {packed.data()});
    MPI_Unpack(packed.data(), bytes, &position, displace(theirs.data(), -footprint.begin), count, type, MPI_COMM_SELF);
    ASSERT_TRUE(ours == theirs) << "seed " << seed;
  }
}

TEST_F(MpiJob, EvenlySpacedBlocksFlattenToOneRun) {
  std::vector<int> places(100'000);
  std::iota(places.begin(), places.end(), 0);
  for (int& place : places) place *= 3;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_indexed_block(static_cast<int>(places.size()), 1, places.data(), MPI_DOUBLE, &type);
  std::vector<Runs> runs;
  flatten(type)->for_each_run(1, [&](const Runs& run) { runs.push_back(run); });
  ASSERT_EQ(runs.size(), 1U);
  EXPECT_EQ(std::tuple(runs[0].bytes, runs[0].count, runs[0].stride), std::tuple(8U, places.size(), 24));
  MPI_Type_free(&type);
}

TEST_F(MpiJob, ATypeKnowsWhetherItHoldsOnlyFloatsOrOnlyDoubles) {
  const auto float_bytes_of = [](MPI_Datatype first, MPI_Datatype second, int second_length = 2) {
    const std::array lengths{3, second_length};
    const std::array<MPI_Aint, 2> offsets{0, 128};
    const std::array types{first, second};
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_struct(2, lengths.data(), offsets.data(), types.data(), &type);
    const std::size_t bytes = flatten(type)->float_bytes();
    MPI_Type_free(&type);
    return bytes;
  };
  EXPECT_EQ(float_bytes_of(MPI_FLOAT, MPI_C_FLOAT_COMPLEX), 4U);
  EXPECT_EQ(float_bytes_of(MPI_C_DOUBLE_COMPLEX, MPI_DOUBLE), 8U);
  EXPECT_EQ(float_bytes_of(MPI_DOUBLE, MPI_INT, 0), 8U);
  for (MPI_Datatype other : {MPI_DOUBLE, MPI_INT, MPI_FLOAT_INT, MPI_LONG_DOUBLE}) {
    EXPECT_EQ(float_bytes_of(MPI_FLOAT, other), 0U);
    EXPECT_EQ(float_bytes_of(other, MPI_FLOAT), 0U);
  }
}

// Elements of a type, in memory of some kind, and in a copy on the host that only MPI_Pack and MPI_Unpack touch.
class TypedMemory {
 public:
  TypedMemory(MPI_Datatype type, int count, const Placement& placement, unsigned seed)
      : type_{type},
        count_{count},
        layout_{flatten(type)},
        begin_{layout_->footprint(count).begin},
        model_{random_bytes(layout_->footprint(count).bytes(), seed)},
        memory_{model_, placement, test_device()},
        buffer_{displace(memory_.data(), -begin_), layout_.get(), static_cast<std::size_t>(count)} {
    if (placement.kind != MemoryKind::host) buffer_.location = locate(buffer_, *test_driver());
  }

  [[nodiscard]] const Buffer& buffer() const { return buffer_; }
  [[nodiscard]] std::size_t bytes() const { return buffer_.packed_bytes(); }

  [[nodiscard]] Bytes packed(std::size_t offset, std::size_t length) const {
    Bytes all(bytes() + 1);
    int position = 0;
    MPI_Pack(displace(model_.data(), -begin_), count_, type_, all.data(), static_cast<int>(all.size()), &position,
             MPI_COMM_SELF);
    return {&all[offset], &all[offset + length]};
  }

  void expect_at(std::size_t offset, const Bytes& content) {
    Bytes all = packed(0, bytes());
    std::ranges::copy(content, all.data() + offset);
    int position = 0;
    MPI_Unpack(all.data(), static_cast<int>(all.size()), &position, displace(model_.data(), -begin_), count_, type_,
               MPI_COMM_SELF);
  }

  // Gaps and surroundings too.
  [[nodiscard]] testing::AssertionResult is_as_expected() const { return memory_.holds(model_); }

 private:
  MPI_Datatype type_;
  int count_;
  std::shared_ptr<const Layout> layout_;
  std::ptrdiff_t begin_;
  Bytes model_;
  TestBuffer memory_;
  Buffer buffer_;
};

// Random types, counts, alignments and ranges from one seed.
class RandomMemory {
 public:
  explicit RandomMemory(unsigned seed) : random_{seed}, wide_{seed % 3 == 0}, types_{seed, wide_} {}

  TypedMemory& make(MemoryKind kind, bool dense = false) {
    for (;;) {
      MPI_Datatype type = dense ? MPI_BYTE : types_.make(static_cast<int>(below(5)));
      const int count = dense ? 3000 : 1 + static_cast<int>(below(2) * below(20));
      const auto layout = flatten(type);
      if (layout->bytes() == 0 || layout->footprint(count).bytes() > 256 * kibibyte) continue;
      return made_.emplace_back(type, count, Placement{kind, false, below(4) == 0 ? below(16) : 0}, random_());
    }
  }

  std::size_t length_within(std::size_t bytes) { return below(3) == 0 ? bytes : below(bytes + 1); }
  std::size_t offset_within(std::size_t spare_bytes) { return below(spare_bytes + 1) & ~(below(2) * 15); }
  std::size_t below(std::size_t bound) { return random_() % bound; }

 private:
  std::mt19937 random_;
  bool wide_;
  RandomTypes types_;
  std::deque<TypedMemory> made_;
};

void expect_ranges_as_mpi(unsigned seed, MemoryKind kind, Device* device) {
  RandomMemory random{seed};
  TypedMemory& typed = random.make(kind);
  for (unsigned round = 0; round < 3; ++round) {
    const std::size_t bytes = random.length_within(std::min(typed.bytes(), device != nullptr ? 500 : typed.bytes()));
    const std::size_t offset = random.offset_within(typed.bytes() - bytes);
    SCOPED_TRACE(fmt::format("seed {}: {} bytes from {}", seed, bytes, offset));
    const TestBuffer packed{Bytes(bytes), {}, nullptr};
    pack_range(typed.buffer(), offset, bytes, packed.data(), device);
    if (device != nullptr) wait_for(*device);
    ASSERT_TRUE(packed.holds(typed.packed(offset, bytes)));

    const Bytes fresh = random_bytes(bytes, seed + round);
    unpack_range(typed.buffer(), offset, bytes, fresh.data(), device);
    typed.expect_at(offset, fresh);
    ASSERT_TRUE(typed.is_as_expected());
  }
}

TEST_F(MpiJob, AnyPackedRangeIsThatPartOfWhatMpiPacks) {
  for (unsigned seed = rank_; seed < 600; seed += ranks_) {
    expect_ranges_as_mpi(seed + 1000 * ranks_, MemoryKind::host, nullptr);
  }
}

// Only the first rank works, as ranks that share a real GPU would take turns on it.
class GpuDatatypes : public MpiJob {
 protected:
  void SetUp() override {
    if (test_driver() == nullptr) GTEST_SKIP() << "skipped: no GPU";
    if (rank_ != 0) GTEST_SKIP() << "skipped: the first rank runs it";
  }

  // A transfer between random ranges of the two, which `to` then expects.
  Transfer plan(RandomMemory& random, TypedMemory& to, const TypedMemory& from) {
    const std::size_t bytes = random.length_within(std::min(to.bytes(), from.bytes()));
    const auto place = [&](const TypedMemory& side) {
      Region region = held_.emplace_back(region_of(side.buffer(), pool_).value()).region;
      region.offset = random.offset_within(side.bytes() - bytes);
      return region;
    };
    const Transfer transfer{place(to), place(from), bytes};
    to.expect_at(transfer.to.offset, from.packed(transfer.from.offset, bytes));
    return transfer;
  }

  static std::string describe(const Transfer& transfer) {
    const auto side = [](const Region& region) {
      return fmt::format("{} + {} ({} levels, {} runs, words of {})", fmt::ptr(region.base), region.offset,
                         region.pattern.level_count, region.pattern.table_runs, region.pattern.word_bytes);
    };
    return fmt::format("{} bytes from {} to {}", transfer.bytes, side(transfer.from), side(transfer.to));
  }

  void expect_packs_and_unpacks(MPI_Datatype type, int count) {
    MPI_Type_commit(&type);
    TypedMemory typed{type, count, {MemoryKind::device}, 1};
    const HeldRegion& held = held_.emplace_back(region_of(typed.buffer(), pool_).value());
    const Bytes fresh = random_bytes(typed.bytes(), 2);
    const TestBuffer out{Bytes(fresh.size()), {MemoryKind::pinned}, test_device()};
    const TestBuffer in{fresh, {MemoryKind::device}, test_device()};
    test_device()->transfer(std::array{Transfer{{out.data()}, held.region, fresh.size()}});
    test_device()->transfer(std::array{Transfer{held.region, {in.data()}, fresh.size()}});
    wait_for(*test_device());
    EXPECT_TRUE(out.holds(typed.packed(0, fresh.size())));
    typed.expect_at(0, fresh);
    EXPECT_TRUE(typed.is_as_expected());
    MPI_Type_free(&type);
  }

  Pool pool_{16 * mebibyte};
  std::deque<HeldRegion> held_;
};

TEST_F(GpuDatatypes, AnyPackedRangeCanBeCopiedWithoutKernels) {
  for (unsigned seed = 0; seed < 30; ++seed)
    expect_ranges_as_mpi(seed + 1000 * ranks_, MemoryKind::device, test_device());
}

TEST_F(GpuDatatypes, KernelsMoveAnyRangeFromAnyTypeToAnyOther) {
  const std::array kinds{MemoryKind::device, MemoryKind::device, MemoryKind::pinned, MemoryKind::managed};
  for (unsigned round = 0; round < 240; ++round, held_.clear()) {
    const unsigned seed = round + 1000 * ranks_;
    RandomMemory random{seed};
    TypedMemory& to = random.make(kinds.at(random.below(kinds.size())), round % 4 == 0);
    const TypedMemory& from = random.make(kinds.at(random.below(kinds.size())), round % 4 == 1);
    for (int repeat = 0; repeat < 3; ++repeat) {
      const Transfer transfer = plan(random, to, from);
      test_device()->transfer({&transfer, 1});
      wait_for(*test_device());
      ASSERT_TRUE(to.is_as_expected()) << "seed " << seed << ": " << describe(transfer);
    }
    ASSERT_TRUE(from.is_as_expected()) << "seed " << seed;
  }
}

TEST_F(GpuDatatypes, AnyNumberOfTransfersFuse) {
  for (const unsigned count : {2, 3, 9, 60}) {
    RandomMemory random{count + 1000 * ranks_};
    std::vector<Transfer> transfers;
    std::vector<const TypedMemory*> destinations;
    for (unsigned index = 0; index < count; ++index) {
      TypedMemory& to = random.make(MemoryKind::device, index % 3 == 0);
      transfers.push_back(plan(random, to, random.make(MemoryKind::device, index % 4 == 0)));
      destinations.push_back(&to);
    }
    test_device()->transfer(transfers);
    wait_for(*test_device());
    for (unsigned index = 0; index < count; ++index) {
      ASSERT_TRUE(destinations[index]->is_as_expected())
          << index << " of " << count << ": " << describe(transfers[index]);
    }
  }
}

TEST_F(GpuDatatypes, AFewNestedStridesNeedNoTableAndMoreASmallOne) {
  const std::array sizes{5, 4, 5, 4, 5, 4, 6};
  const std::array kept{3, 2, 3, 2, 3, 2, 4};
  const std::array starts{1, 1, 0, 2, 2, 1, 2};
  for (const int dimensions : {2, 4, 7}) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_subarray(dimensions, sizes.data(), kept.data(), starts.data(), MPI_ORDER_C, MPI_DOUBLE, &type);
    expect_packs_and_unpacks(type, 3);
    EXPECT_LE(held_.back().region.pattern.table_runs, dimensions <= 4 ? 0U : 8U) << dimensions;
    EXPECT_GE(held_.back().region.pattern.word_bytes, 8U);
  }
}

TEST_F(GpuDatatypes, ATableGrowsWithTheDescriptionAndNotWithTheCount) {
  std::mt19937 random{1};
  for (const auto& [blocks, count] : {std::pair{100'000, 1}, {7, 20'000}}) {
    std::vector<int> places(blocks);
    for (int block = 0; block < blocks; ++block) places[block] = 3 * block + static_cast<int>(random() % 2);
    std::ranges::shuffle(places, random);
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_indexed_block(blocks, 1, places.data(), MPI_DOUBLE, &type);
    expect_packs_and_unpacks(type, count);
    EXPECT_GT(held_.back().region.pattern.table_runs, 0U);
    EXPECT_LE(held_.back().region.pattern.table_runs, places.size());
  }
}

TEST_F(GpuDatatypes, StandInsOfAnyArrangementLeaveTheGapsAlone) {
  const auto run = [](Task task) {
    while (!task.done()) task.step();
    task.get();
  };
  for (unsigned seed = 0; seed < 40; ++seed) {
    RandomMemory random{seed + 1000 * ranks_};
    TypedMemory& typed = random.make(MemoryKind::device);
    const bool mirrored = seed % 2 == 1;
    const Staged staged =
        Staged::on_host(typed.buffer(), mirrored ? Arrangement::mirrored : Arrangement::packed, pool_);
    const Layout dense{typed.bytes()};
    const Buffer stand_in = mirrored ? Buffer{staged.data(), typed.buffer().layout, typed.buffer().count}
                                     : Buffer{staged.data(), &dense, 1};
    run(staged.load());
    Bytes content(typed.bytes());
    copy_out_of(stand_in, {content.data()});
    ASSERT_TRUE(content == typed.packed(0, content.size())) << "seed " << seed;

    content = random_bytes(content.size(), seed);
    copy_into(stand_in, {content.data()});
    run(staged.store());
    typed.expect_at(0, content);
    ASSERT_TRUE(typed.is_as_expected()) << "seed " << seed;
  }
}

}  // namespace
}  // namespace trimtab::simulation
