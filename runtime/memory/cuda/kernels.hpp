#pragma once

#include <algorithm>
#include <array>

#include "memory/cuda/kernel_arguments.hpp"
#include "memory/cuda/library.hpp"
#include "memory/device.hpp"

namespace trimtab {

// The kernels as loaded into one context, which must be current for every call.
class Kernels {
 public:
  // Loads all of them now, since loading one later would synchronise the GPU. Throws Fault::environment.
  Kernels(const CudaLibrary& cuda, int multiprocessors);

  // Not left to a destructor, because the context may have gone first.
  void unload() const { cuda_.cuModuleUnload(module_); }

  void exchange(const DeviceExchange& exchange, CUstream stream) const;
  void reduce(const DeviceReduction& reduction, CUstream stream, const StreamSignal& signal = {}) const;
  // Returns whether its last launch raises the flag.
  bool transfer(std::span<const Transfer> transfers, KernelFlag flag, CUstream stream) const;

 private:
  void launch(CUfunction kernel, KernelArguments& arguments, unsigned rows, CUstream stream) const;
  bool copy(std::span<const Transfer> transfers, KernelFlag flag, CUstream stream) const;

  const CudaLibrary& cuda_;
  int multiprocessors_;
  CUmodule module_ = nullptr;
  CUfunction exchange_ = nullptr;
  CUfunction transfer_small_ = nullptr;
  CUfunction transfer_large_ = nullptr;
  CUfunction copy_small_ = nullptr;
  CUfunction copy_medium_ = nullptr;
  CUfunction copy_large_ = nullptr;                           // null before CUDA 12.1
  std::array<CUfunction, common_scalar_count + 1> reduce_{};  // the last serves all other scalars
};

inline bool fits_small_batch(const LargeBatch& batch) {
  return batch.transfer_count <= SmallBatch::most_transfers && batch.pattern_count <= SmallBatch::most_patterns;
}

// Of one that fits.
inline SmallBatch small_batch_of(const LargeBatch& large) {
  SmallBatch small{large.transfer_count, large.pattern_count};
  std::copy_n(std::begin(large.transfers), large.transfer_count, std::begin(small.transfers));
  std::copy_n(std::begin(large.patterns), large.pattern_count, std::begin(small.patterns));
  return small;
}

}  // namespace trimtab
