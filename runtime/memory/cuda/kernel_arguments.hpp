// What the launchers pass to kernels.cu. It is C++17.
#pragma once

#include <cstddef>

#include "memory/element.hpp"

namespace trimtab {

inline constexpr unsigned kernel_operands = 64;
inline constexpr unsigned kernel_threads = 256;

// NOLINTBEGIN(*-avoid-c-arrays): std::array's members cannot be called on the GPU
struct KernelArguments {
  const unsigned char* sources[kernel_operands];
  unsigned char* destinations[kernel_operands];
  unsigned source_count;
  unsigned destination_count;
  std::size_t bytes;
  std::size_t source_stride;
  std::size_t destination_stride;
  unsigned alignment;  // of every address and stride; at most 16
  Operator op;
};
// NOLINTEND(*-avoid-c-arrays)

}  // namespace trimtab
