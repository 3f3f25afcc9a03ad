// What the launchers pass to kernels.cu. It is C++17.
#pragma once

#include <cstddef>
#include <cstdint>

#include "memory/copy_batch.hpp"
#include "memory/element.hpp"
#include "memory/stream_kernel.hpp"
#include "memory/transfer_batch.hpp"

namespace trimtab {

inline constexpr unsigned kernel_operands = 64;
inline constexpr unsigned kernel_threads = 256;
inline constexpr unsigned most_step_threads = 1024;

// NOLINTBEGIN(*-avoid-c-arrays): std::array's members cannot be called on the GPU
struct KernelArguments {
  const unsigned char* sources[kernel_operands];
  unsigned char* destinations[kernel_operands];
  unsigned source_count;
  unsigned destination_count;
  std::size_t bytes;
  std::size_t destination_stride;
  unsigned alignment;  // of every address and stride; at most 16
  Operator op;
  Scalar scalar;
  StreamSignal signal;  // of a reduction
};
// NOLINTEND(*-avoid-c-arrays)

// As many blocks of a transfer as a multiprocessor holds at once.
inline constexpr unsigned transfer_blocks_per_multiprocessor = 4;

// A SmallCopyBatch of tiny copies fits one block, which raises its flag without counting others.
inline constexpr unsigned copy_warps = SmallCopyBatch::most_copies;
inline constexpr unsigned copy_threads = copy_warps * tile_lanes;
inline constexpr unsigned copy_blocks_per_multiprocessor = 2;

// What a kernel writes to pinned memory when it is done, unless the address is null.
struct KernelFlag {
  std::uint64_t* address;
  std::uint64_t value;
};

static_assert(sizeof(LargeBatch) + sizeof(KernelFlag) <= 4096, "the arguments fit a launch");
static_assert(sizeof(MediumCopyBatch) + sizeof(KernelFlag) <= 4096, "the arguments fit a launch");

}  // namespace trimtab
