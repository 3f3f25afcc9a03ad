// The kernels behind Device::reduce, exchange and transfer. All are bound by memory, so the operator is a run-time
// value: one uniform branch costs nothing, and it keeps the machine code for a dozen architectures small.
#include <cstdint>

#include "memory/cuda/kernel_arguments.hpp"
#include "memory/cuda/stream_signal.cuh"
#include "memory/half.hpp"
#include "memory/rare_elements.hpp"

namespace trimtab {
namespace {

template <typename T, unsigned Count>
struct alignas(sizeof(T) * Count) Lanes {
  T lane[Count];
};

__device__ std::size_t thread_index() { return std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ std::size_t thread_count() { return std::size_t{gridDim.x} * blockDim.x; }

template <Operator Op, typename T, unsigned Count>
__device__ __forceinline__ void apply_lanes(Lanes<T, Count>& left, const Lanes<T, Count>& right) {
#pragma unroll
  for (unsigned i = 0; i < Count; ++i) {
    if constexpr (is_half<T>) {
      left.lane[i] = apply_to_halves<Op>(left.lane[i], right.lane[i]);
    } else {
      left.lane[i] = apply<Op>(left.lane[i], right.lane[i]);
    }
  }
}

// Signed integers come here only for the minimum and the maximum: see canonical_scalar.
template <typename T, unsigned Count>
__device__ __forceinline__ void accumulate(Operator op, Lanes<T, Count>& left, const Lanes<T, Count>& right) {
  if (op == Operator::min) return apply_lanes<Operator::min>(left, right);
  if (op == Operator::max) return apply_lanes<Operator::max>(left, right);
  if constexpr (std::is_floating_point_v<T> || is_half<T> || std::is_unsigned_v<T>) {
    if (op == Operator::sum) return apply_lanes<Operator::sum>(left, right);
    if (op == Operator::prod) return apply_lanes<Operator::prod>(left, right);
  }
  if constexpr (std::is_unsigned_v<T>) {
    if (op == Operator::land) return apply_lanes<Operator::land>(left, right);
    if (op == Operator::lor) return apply_lanes<Operator::lor>(left, right);
    if (op == Operator::lxor) return apply_lanes<Operator::lxor>(left, right);
    if (op == Operator::band) return apply_lanes<Operator::band>(left, right);
    if (op == Operator::bor) return apply_lanes<Operator::bor>(left, right);
    apply_lanes<Operator::bxor>(left, right);
  }
}

// Reduces the words numbered from `begin` up to `end`.
template <typename Word>
__device__ __forceinline__ void reduce_words(const KernelArguments& job, std::size_t begin, std::size_t end) {
  for (std::size_t i = begin + thread_index(); i < end; i += thread_count()) {
    const auto load = [&](unsigned source) { return reinterpret_cast<const Word*>(job.sources[source])[i]; };
    // Loads are in flight while earlier ones are awaited, so four sources take one trip to memory.
    Word sum = load(0);
    Word next = job.source_count > 1 ? load(1) : Word{};
    Word second = job.source_count > 2 ? load(2) : Word{};
    Word third = job.source_count > 3 ? load(3) : Word{};
#pragma unroll 1
    for (unsigned source = 1; source < job.source_count; ++source) {
      const Word current = next;
      next = second;
      second = third;
      if (source + 3 < job.source_count) third = load(source + 3);
      accumulate(job.op, sum, current);
    }
#pragma unroll 1
    for (unsigned d = 0; d < job.destination_count; ++d) reinterpret_cast<Word*>(job.destinations[d])[i] = sum;
  }
}

template <typename T>
__device__ __forceinline__ void reduce(const KernelArguments& job) {
  constexpr unsigned lanes = 16 / sizeof(T);
  const std::size_t wide_words = job.alignment == 16 ? job.bytes / 16 : 0;
  reduce_words<Lanes<T, lanes>>(job, 0, wide_words);
  reduce_words<Lanes<T, 1>>(job, wide_words * lanes, job.bytes / sizeof(T));
  if (job.signal.note != 0) signal_when_all_are_done(job.signal);
}

template <typename Word, typename T>
struct WordsOf {
  static constexpr unsigned count = sizeof(T) / sizeof(Word);

  Word word[count];

  static __device__ __forceinline__ T load(const unsigned char* address) {
    WordsOf words;
#pragma unroll
    for (unsigned i = 0; i < count; ++i) words.word[i] = reinterpret_cast<const Word*>(address)[i];
    return same_bits<T>(words);
  }

  static __device__ __forceinline__ void store(unsigned char* address, T element) {
    const auto words = same_bits<WordsOf>(element);
#pragma unroll
    for (unsigned i = 0; i < count; ++i) reinterpret_cast<Word*>(address)[i] = words.word[i];
  }
};

// A packed element is only as aligned as scalar_alignment says, which is the size of `Narrow`'s words.
template <typename T>
__device__ __forceinline__ void reduce_rare(const KernelArguments& job) {
  using NarrowWord = std::conditional_t<sizeof(T) % 4 == 0, std::uint32_t, std::uint16_t>;
  using Narrow = WordsOf<NarrowWord, T>;
  using Wide = WordsOf<std::conditional_t<sizeof(T) % 8 == 0, std::uint64_t, NarrowWord>, T>;
  const bool is_wide = job.alignment >= 8;
  for (std::size_t at = thread_index() * sizeof(T); at < job.bytes; at += thread_count() * sizeof(T)) {
    const auto load = [&](unsigned source) {
      return is_wide ? Wide::load(job.sources[source] + at) : Narrow::load(job.sources[source] + at);
    };
    T sum = load(0);
#pragma unroll 1
    for (unsigned source = 1; source < job.source_count; ++source) sum = rare::combine(job.op, sum, load(source));
#pragma unroll 1
    for (unsigned d = 0; d < job.destination_count; ++d) {
      if (is_wide) {
        Wide::store(job.destinations[d] + at, sum);
      } else {
        Narrow::store(job.destinations[d] + at, sum);
      }
    }
  }
}

// The grid's y coordinate is the source.
template <typename Word>
__device__ __forceinline__ void exchange_words(const KernelArguments& job, std::size_t begin, std::size_t end) {
  for (std::size_t i = begin + thread_index(); i < end; i += thread_count()) {
    const Word* const from = reinterpret_cast<const Word*>(job.sources[blockIdx.y]) + i;
    const Word word = *from;
    for (unsigned d = 0; d < job.destination_count; ++d) {
      Word* const to = reinterpret_cast<Word*>(job.destinations[d] + blockIdx.y * job.destination_stride) + i;
      if (to != from) *to = word;
    }
  }
}

template <typename Word>
__device__ __forceinline__ void exchange(const KernelArguments& job) {
  exchange_words<Word>(job, 0, job.bytes / sizeof(Word));
  exchange_words<unsigned char>(job, job.bytes / sizeof(Word) * sizeof(Word), job.bytes);
}

struct GlobalMemory {
  template <typename Word>
  __device__ __forceinline__ Word load(const std::byte* address) const {
    return *reinterpret_cast<const Word*>(address);
  }
  template <typename Word>
  __device__ __forceinline__ void store(std::byte* address, Word word) const {
    *reinterpret_cast<Word*>(address) = word;
  }
};

// One serves all launches, since each device loads a module of its own and has one stream. The last block zeroes it.
__device__ unsigned finished_blocks = 0;

// Fences are cumulative: each block's orders its writes before its count, and the last block's then orders all of them
// before the flag, for the host and for other GPUs.
__device__ __forceinline__ void raise_when_all_are_done(const KernelFlag& flag) {
  __syncthreads();
  if (threadIdx.x != 0) return;
  if (gridDim.x > 1) {
    __threadfence();
    if (atomicInc(&finished_blocks, gridDim.x - 1) != gridDim.x - 1) return;
  }
  __threadfence_system();
  *static_cast<volatile std::uint64_t*>(flag.address) = flag.value;
}

template <typename Batch>
__device__ __forceinline__ void transfer(const Batch& batch, const KernelFlag& flag) {
  GlobalMemory memory;
  run_batch_thread(batch, {blockIdx.x, threadIdx.x, kernel_threads}, memory);
  if (flag.address != nullptr) raise_when_all_are_done(flag);
}

template <typename Batch>
__device__ __forceinline__ void copy(const Batch& batch, const KernelFlag& flag) {
  GlobalMemory memory;
  const unsigned warp = blockIdx.x * copy_warps + threadIdx.x / tile_lanes;
  run_copy_thread(batch, {warp, gridDim.x * copy_warps, threadIdx.x % tile_lanes}, memory);
  if (flag.address != nullptr) raise_when_all_are_done(flag);
}

}  // namespace

#define TRIMTAB_KERNEL extern "C" __global__ __launch_bounds__(kernel_threads) void

TRIMTAB_KERNEL trimtab_reduce_i8(const KernelArguments job) { reduce<std::int8_t>(job); }
TRIMTAB_KERNEL trimtab_reduce_u8(const KernelArguments job) { reduce<std::uint8_t>(job); }
TRIMTAB_KERNEL trimtab_reduce_i16(const KernelArguments job) { reduce<std::int16_t>(job); }
TRIMTAB_KERNEL trimtab_reduce_u16(const KernelArguments job) { reduce<std::uint16_t>(job); }
TRIMTAB_KERNEL trimtab_reduce_i32(const KernelArguments job) { reduce<std::int32_t>(job); }
TRIMTAB_KERNEL trimtab_reduce_u32(const KernelArguments job) { reduce<std::uint32_t>(job); }
TRIMTAB_KERNEL trimtab_reduce_i64(const KernelArguments job) { reduce<std::int64_t>(job); }
TRIMTAB_KERNEL trimtab_reduce_u64(const KernelArguments job) { reduce<std::uint64_t>(job); }
TRIMTAB_KERNEL trimtab_reduce_f32(const KernelArguments job) { reduce<float>(job); }
TRIMTAB_KERNEL trimtab_reduce_f64(const KernelArguments job) { reduce<double>(job); }
TRIMTAB_KERNEL trimtab_reduce_f16(const KernelArguments job) { reduce<Float16>(job); }
TRIMTAB_KERNEL trimtab_reduce_bf16(const KernelArguments job) { reduce<Bfloat16>(job); }

TRIMTAB_KERNEL trimtab_reduce_rare(const __grid_constant__ KernelArguments job) {
  rare::with_element(job.scalar, [&](auto element) { reduce_rare<decltype(element)>(job); });
  if (job.signal.note != 0) signal_when_all_are_done(job.signal);
}

TRIMTAB_KERNEL trimtab_exchange(const KernelArguments job) {
  if (job.alignment == 16) {
    exchange<uint4>(job);
  } else if (job.alignment >= 4) {
    exchange<unsigned>(job);
  } else {
    exchange<unsigned char>(job);
  }
}

#define TRIMTAB_TRANSFER_KERNEL \
  extern "C" __global__ __launch_bounds__(kernel_threads, transfer_blocks_per_multiprocessor) void

TRIMTAB_TRANSFER_KERNEL trimtab_transfer_small(const __grid_constant__ SmallBatch batch, const KernelFlag flag) {
  transfer(batch, flag);
}

TRIMTAB_TRANSFER_KERNEL trimtab_transfer_large(const __grid_constant__ LargeBatch batch, const KernelFlag flag) {
  transfer(batch, flag);
}

#define TRIMTAB_COPY_KERNEL extern "C" __global__ __launch_bounds__(copy_threads, copy_blocks_per_multiprocessor) void

TRIMTAB_COPY_KERNEL trimtab_copy_small(const __grid_constant__ SmallCopyBatch batch, const KernelFlag flag) {
  copy(batch, flag);
}

TRIMTAB_COPY_KERNEL trimtab_copy_medium(const __grid_constant__ MediumCopyBatch batch, const KernelFlag flag) {
  copy(batch, flag);
}

#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201
TRIMTAB_COPY_KERNEL trimtab_copy_large(const __grid_constant__ LargeCopyBatch batch, const KernelFlag flag) {
  copy(batch, flag);
}
#endif

}  // namespace trimtab
