#pragma once

#include "memory/codec.hpp"
#include "memory/cuda/library.hpp"

namespace trimtab {

// The codec's kernels as loaded into one context, which must be current for every call. They keep a counter in their
// module, so one object serves one stream.
class CodecKernels {
 public:
  // Loads all of them now, since loading one later would synchronise the GPU. Throws Fault::environment.
  explicit CodecKernels(const CudaLibrary& cuda);

  // Not left to a destructor, because the context may have gone first.
  void unload() const { cuda_.cuModuleUnload(module_); }

  void encode(Encoding job, CUstream stream) const;
  void decode(Decoding job, CUstream stream) const;

 private:
  struct ByWord {
    CUfunction floats = nullptr;
    CUfunction doubles = nullptr;
  };

  template <typename Job>
  void launch(const ByWord& kernels, Job& job, CUstream stream) const;

  const CudaLibrary& cuda_;
  CUmodule module_ = nullptr;
  ByWord encode_;
  ByWord decode_;
};

}  // namespace trimtab
