#pragma once

#include <cstddef>
#include <mutex>

#include "memory/cuda/library.hpp"

namespace trimtab {

// Guesses where managed pages are, which CUDA does not tell. A wrong guess costs only time. The context must be current
// for every call, and must let the CPU touch managed memory while kernels run.
class Residence {
 public:
  explicit Residence(const CudaLibrary& cuda) : cuda_{cuda} {}

  // Not left to a destructor, because the context may have gone first.
  void release() const;

  bool is_on_host(const std::byte* memory, std::size_t bytes);

 private:
  bool page_tables_tell();

  const CudaLibrary& cuda_;
  std::once_flag tried_;
  CUdeviceptr trial_memory_ = 0;  // kept, since freeing it would synchronise the GPU
  bool page_tables_tell_ = false;
};

}  // namespace trimtab
