// The element types and operators that trimtab reduces itself. Host loops and GPU kernels share this file, so it is
// C++17 and both give the same bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#ifdef __CUDACC__
#define TRIMTAB_ELEMENTWISE __host__ __device__ __forceinline__
#else
#define TRIMTAB_ELEMENTWISE [[gnu::always_inline]] inline
#endif

namespace trimtab {

enum class Scalar : std::uint8_t { i8, u8, i16, u16, i32, u32, i64, u64, f32, f64 };
inline constexpr std::size_t scalar_count = 10;

enum class Operator : std::uint8_t { sum, prod, min, max, land, lor, lxor, band, bor, bxor };
inline constexpr std::size_t operator_count = 10;

struct Arithmetic {
  Scalar scalar = Scalar::f32;
  Operator op = Operator::sum;
};

inline constexpr std::size_t arithmetic_count = scalar_count * operator_count;

constexpr std::size_t index_of(Arithmetic arithmetic) {
  return static_cast<std::size_t>(arithmetic.scalar) * operator_count + static_cast<std::size_t>(arithmetic.op);
}
constexpr Arithmetic arithmetic_at(std::size_t index) {
  return {static_cast<Scalar>(index / operator_count), static_cast<Operator>(index % operator_count)};
}

constexpr bool is_floating(Scalar scalar) { return scalar >= Scalar::f32; }
constexpr bool is_unsigned(Scalar scalar) { return !is_floating(scalar) && static_cast<unsigned>(scalar) % 2 == 1; }
constexpr bool is_defined(Arithmetic arithmetic) {
  return !is_floating(arithmetic.scalar) || arithmetic.op <= Operator::max;
}

constexpr unsigned scalar_bytes(Scalar scalar) {
  if (is_floating(scalar)) return scalar == Scalar::f32 ? 4 : 8;
  return 1U << (static_cast<unsigned>(scalar) / 2);
}

// Only the minimum and the maximum depend on the sign; all else is done on the unsigned type.
constexpr Scalar canonical_scalar(Arithmetic arithmetic) {
  if (is_floating(arithmetic.scalar) || arithmetic.op == Operator::min || arithmetic.op == Operator::max) {
    return arithmetic.scalar;
  }
  return static_cast<Scalar>(static_cast<unsigned>(arithmetic.scalar) | 1U);
}

// Integer sums and products wrap around.
template <Operator Op, typename T>
TRIMTAB_ELEMENTWISE T apply(T left, T right) {
  using Wrapping = std::conditional_t<std::is_floating_point_v<T>, T,
                                      std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>>;
  if constexpr (Op == Operator::sum) {
    return static_cast<T>(static_cast<Wrapping>(left) + static_cast<Wrapping>(right));
  } else if constexpr (Op == Operator::prod) {
    return static_cast<T>(static_cast<Wrapping>(left) * static_cast<Wrapping>(right));
  } else if constexpr (Op == Operator::min) {
    return left < right ? left : right;
  } else if constexpr (Op == Operator::max) {
    return left > right ? left : right;
  } else if constexpr (Op == Operator::land) {
    return static_cast<T>((left != 0) & (right != 0));
  } else if constexpr (Op == Operator::lor) {
    return static_cast<T>((left != 0) | (right != 0));
  } else if constexpr (Op == Operator::lxor) {
    return static_cast<T>((left != 0) != (right != 0));
  } else if constexpr (Op == Operator::band) {
    return static_cast<T>(left & right);
  } else if constexpr (Op == Operator::bor) {
    return static_cast<T>(left | right);
  } else {
    return static_cast<T>(left ^ right);
  }
}

}  // namespace trimtab
