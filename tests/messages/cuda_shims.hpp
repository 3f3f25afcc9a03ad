// What a program sees of libtrimtab_shimmed.so, whose function `cuda_shims` returns this.
#pragma once

#include <cstddef>
#include <string_view>

namespace scenario {

struct CudaShims {
  std::size_t (*launches)();  // the library's copies and kernels, so far
  // For the rest of the job; false if there is no such fault. The first refusal prints "shim refused FAULT".
  bool (*inject)(std::string_view fault);
};

}  // namespace scenario
