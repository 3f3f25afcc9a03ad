// The predefined operations, against answers that owe nothing to Open MPI.
#include <complex>
#include <cstring>
#include <random>

#include "coll/registry.hpp"
#include "tests/mpi/job.hpp"
#include "tests/simulation/arithmetic_model.hpp"

namespace trimtab::simulation {
namespace {

struct NamedType {
  MPI_Datatype type;
  Scalar scalar;
  bool logical;  // takes the logical operations
};

std::vector<NamedType> named_types() {
  using enum Scalar;
  return {{MPI_SIGNED_CHAR, i8, true}, {MPI_UNSIGNED_CHAR, u8, true},
          {MPI_SHORT, i16, true},      {MPI_UNSIGNED_SHORT, u16, true},
          {MPI_INT, i32, true},        {MPI_UNSIGNED, u32, true},
          {MPI_LONG, i64, true},       {MPI_UNSIGNED_LONG, u64, true},
          {MPI_LONG_LONG, i64, true},  {MPI_UNSIGNED_LONG_LONG, u64, true},
          {MPI_INT8_T, i8, true},      {MPI_UINT8_T, u8, true},
          {MPI_INT16_T, i16, true},    {MPI_UINT16_T, u16, true},
          {MPI_INT32_T, i32, true},    {MPI_UINT32_T, u32, true},
          {MPI_INT64_T, i64, true},    {MPI_UINT64_T, u64, true},
          {MPI_AINT, i64, false},      {MPI_OFFSET, i64, false},
          {MPI_COUNT, i64, false},     {MPI_INTEGER, i32, false},
          {MPI_FLOAT, f32, false},     {MPI_DOUBLE, f64, false},
          {MPI_REAL, f32, false},      {MPI_DOUBLE_PRECISION, f64, false}};
}

template <typename T>
Bytes bytes_of(const std::vector<T>& values) {
  const auto view = std::as_bytes(std::span{values});
  return {view.begin(), view.end()};
}

template <typename T>
T last_of(const Bytes& bytes) {
  T value{};
  std::memcpy(static_cast<void*>(&value), &bytes[bytes.size() - sizeof(T)], sizeof(T));
  return value;
}

TEST_P(EveryMemoryKind, EveryPredefinedOperationIsExactWithinANodeAndAcrossNodes) {
  const std::array ops{MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_LAND, MPI_LOR, MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR};
  if (GetParam() == MemoryKind::pinned || GetParam() == MemoryKind::managed) GTEST_SKIP() << "skipped: as for device";
  for (const std::size_t nodes : {1, 2}) {
    restart({.virtual_nodes = nodes});
    for (const auto& [type, scalar, logical] : named_types()) {
      for (std::size_t index = 0; index < ops.size(); ++index) {
        const Arithmetic arithmetic{scalar, static_cast<Operator>(index)};
        const bool is_logical = arithmetic.op >= Operator::land && arithmetic.op <= Operator::lxor;
        if (!is_defined(arithmetic) || (is_logical && !logical)) continue;
        for (const int count : {1, 131}) {
          std::vector<Bytes> inputs(ranks_);
          for (int rank = 0; rank < ranks_; ++rank) inputs[rank] = sample_values(scalar, count, rank);
          std::array<char, MPI_MAX_OBJECT_NAME> type_name{};
          int length = 0;
          MPI_Type_get_name(type, type_name.data(), &length);
          ASSERT_TRUE(allreduce(inputs[rank_], {type, ops.at(index)}, count, GetParam()) ==
                      expected_fold(arithmetic, inputs))
              << type_name.data() << ", operation " << index << ", count " << count << ", nodes " << nodes;
        }
      }
    }
  }
}

TEST_P(EveryMemoryKind, PairsComplexNumbersAndLongDoublesAreReduced) {
  struct ShortInt {
    short value;
    int index;
  };
  struct DoubleInt {
    double value;
    int index;
  };
  using Complex = std::complex<double>;
  for (const std::size_t nodes : {1, 2}) {
    restart({.virtual_nodes = nodes});
    const auto reduce = [&]<typename T>(T own, MPI_Datatype type, MPI_Op op) {
      return last_of<T>(allreduce(bytes_of(std::vector<T>(500, own)), {type, op}, 500, GetParam()));
    };
    const ShortInt lowest = reduce(ShortInt{static_cast<short>(-rank_), rank_}, MPI_SHORT_INT, MPI_MINLOC);
    EXPECT_EQ(std::pair(int{lowest.value}, lowest.index), std::pair(1 - ranks_, ranks_ - 1));
    const DoubleInt tied = reduce(DoubleInt{2.5, 10 - rank_}, MPI_DOUBLE_INT, MPI_MAXLOC);
    EXPECT_EQ(std::pair(tied.value, tied.index), std::pair(2.5, 11 - ranks_));
    EXPECT_EQ(reduce(Complex{1, 2}, MPI_C_DOUBLE_COMPLEX, MPI_SUM), Complex(ranks_, 2 * ranks_));
    Complex product = 1;
    for (int rank = 0; rank < ranks_; ++rank) product *= Complex{1, 2};
    EXPECT_EQ(reduce(Complex{1, 2}, MPI_C_DOUBLE_COMPLEX, MPI_PROD), product);
    EXPECT_EQ(reduce(1.5L, MPI_LONG_DOUBLE, MPI_SUM), 1.5L * ranks_);
    EXPECT_EQ(reduce(static_cast<char>(rank_ == 0), MPI_C_BOOL, MPI_LAND), ranks_ == 1 ? 1 : 0);
  }
}

TEST_P(EveryMemoryKind, FloatingSumsHaveTheSameBitsOnEveryRankAndInEveryRun) {
  std::mt19937 random{static_cast<unsigned>(rank_)};
  std::vector<float> values(5000);
  for (float& value : values) value = std::lognormal_distribution<float>{0, 5}(random);
  const TestBuffer send{bytes_of(values), {GetParam()}, test_device()};
  for (const Choice& choice : choices_to_test()) {
    const AlgorithmInfo& info = catalogue()[choice.algorithm];
    if (info.op != Operation::allreduce || info.name.starts_with("native")) continue;
    if (info.name.starts_with("ipc") && GetParam() == MemoryKind::host) continue;
    const Plan plan = forcing(choice);
    const int count = info.name == "inline" ? 60 : 5000;
    Bytes first_result;
    for (const std::size_t offset : {0, 4}) {
      const TestBuffer receive{Bytes(count * sizeof(float)), {GetParam(), false, offset}, test_device()};
      runtime_->run(
          {info.op, send.data(), count, MPI_FLOAT, receive.data(), count, MPI_FLOAT, MPI_SUM, 0, MPI_COMM_WORLD},
          &plan);
      if (first_result.empty()) first_result = receive.read(count * sizeof(float));
      MPI_Bcast(first_result.data(), count, MPI_FLOAT, 0, MPI_COMM_WORLD);
      EXPECT_TRUE(receive.holds(first_result)) << info.name;
    }
  }
}

}  // namespace
}  // namespace trimtab::simulation
