// Random nested datatypes, against MPI_Pack and MPI_Unpack.
#include "datatype/flatten.hpp"

#include <numeric>
#include <random>

#include "datatype/buffer.hpp"
#include "tests/mpi/job.hpp"

namespace trimtab::simulation {
namespace {

// No type made here maps a byte twice, so each may be received into.
class RandomTypes {
 public:
  explicit RandomTypes(unsigned seed) : random_{seed} {}
  RandomTypes(const RandomTypes&) = delete;
  RandomTypes& operator=(const RandomTypes&) = delete;
  ~RandomTypes() {
    for (MPI_Datatype& type : made_) MPI_Type_free(&type);
  }

  MPI_Datatype make(int depth) {
    const std::array leaves{MPI_CHAR, MPI_SHORT, MPI_INT, MPI_DOUBLE, MPI_SHORT_INT, MPI_DOUBLE_INT};
    if (depth == 0) return leaves.at(below(leaves.size()));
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
    const std::array<MPI_Aint, 2> offsets{0, lower[0] + span[0] - lower[1] + below(2)};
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

}  // namespace
}  // namespace trimtab::simulation
