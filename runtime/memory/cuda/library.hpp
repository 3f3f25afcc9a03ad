// The CUDA driver, loaded at run time so that one binary serves nodes with and without it.
#pragma once

#include <cuda.h>

#include <new>
#include <optional>

#include "core/error.hpp"
#include "core/problem.hpp"
#include "memory/device.hpp"

// Before CUDA 12 the plain names are those of a first version, which the driver has off by default.
#if CUDA_VERSION < 12000
#define cuStreamWaitValue32 cuStreamWaitValue32_v2
#define cuStreamWriteValue64 cuStreamWriteValue64_v2
#endif

// cuda.h turns many of these names into versioned ones, in the members and in the look-up alike.
#define TRIMTAB_CUDA_FUNCTIONS(X) \
  X(cuCtxGetCurrent)              \
  X(cuCtxGetDevice)               \
  X(cuCtxPopCurrent)              \
  X(cuCtxPushCurrent)             \
  X(cuCtxSetCurrent)              \
  X(cuDeviceGet)                  \
  X(cuDeviceGetAttribute)         \
  X(cuDeviceGetCount)             \
  X(cuDeviceGetUuid)              \
  X(cuDevicePrimaryCtxGetState)   \
  X(cuDevicePrimaryCtxRelease)    \
  X(cuDevicePrimaryCtxRetain)     \
  X(cuDriverGetVersion)           \
  X(cuEventCreate)                \
  X(cuEventDestroy)               \
  X(cuEventQuery)                 \
  X(cuEventRecord)                \
  X(cuGetErrorName)               \
  X(cuInit)                       \
  X(cuIpcCloseMemHandle)          \
  X(cuIpcGetMemHandle)            \
  X(cuIpcOpenMemHandle)           \
  X(cuLaunchKernel)               \
  X(cuMemAlloc)                   \
  X(cuMemAllocManaged)            \
  X(cuMemcpy2DAsync)              \
  X(cuMemcpyAsync)                \
  X(cuMemFree)                    \
  X(cuMemFreeHost)                \
  X(cuMemHostAlloc)               \
  X(cuMemHostRegister)            \
  X(cuMemHostUnregister)          \
  X(cuMemPrefetchAsync)           \
  X(cuMemRangeGetAttribute)       \
  X(cuModuleGetFunction)          \
  X(cuModuleLoadData)             \
  X(cuModuleUnload)               \
  X(cuPointerGetAttributes)       \
  X(cuPointerSetAttribute)        \
  X(cuStreamCreate)               \
  X(cuStreamDestroy)              \
  X(cuStreamIsCapturing)          \
  X(cuStreamQuery)                \
  X(cuStreamWriteValue64)         \
  X(cuStreamWaitEvent)            \
  X(cuThreadExchangeStreamCaptureMode)

namespace trimtab {

struct PointerInfo {
  MemoryKind kind = MemoryKind::host;
  CUcontext context = nullptr;  // null for memory of a pool or of the virtual-memory API
  int ordinal = 0;
  Allocation allocation;
};

struct CudaLibrary {
  // Loading does not initialise CUDA. None if there is no driver, or one that lacks a function.
  static std::optional<CudaLibrary> load();

  // Throws Fault::environment.
  void check(CUresult result, const char* action) const {
    if (result != CUDA_SUCCESS) fail(result, action);
  }
  [[noreturn, gnu::cold]] void fail(CUresult result, const char* action) const {
    const char* description = nullptr;
    cuGetErrorName(result, &description);
    throw Error{Fault::environment, "CUDA failed to {}: {}", action, description != nullptr ? description : "unknown"};
  }

  // Throws Fault::environment if the driver is running and does not say.
  [[nodiscard]] PointerInfo inspect(const void* address) const;
  // False also if the driver does not say, so that what may have gone is left alone.
  [[nodiscard]] bool is_alive(const Allocation& allocation) const noexcept;

  // NOLINTBEGIN(readability-identifier-naming,bugprone-macro-parentheses)
#define TRIMTAB_DECLARE(function) decltype(&::function) function = nullptr;
  TRIMTAB_CUDA_FUNCTIONS(TRIMTAB_DECLARE)
#undef TRIMTAB_DECLARE
  // NOLINTEND(readability-identifier-naming,bugprone-macro-parentheses)
};

inline CUdeviceptr device_address(const void* address) { return reinterpret_cast<CUdeviceptr>(address); }

// Makes a context current, and leaves the thread as it was. It also relaxes the capture mode, or allocating or
// querying an event would spoil a graph that another thread is capturing.
class ContextScope {
 public:
  // Throws Fault::environment if the context cannot be entered.
  ContextScope(const CudaLibrary& cuda, CUcontext context) : ContextScope{cuda, context, std::nothrow} { require(); }
  // For callers that have an answer of their own to that, or only give things back.
  ContextScope(const CudaLibrary& cuda, CUcontext context, std::nothrow_t /*tag*/) noexcept : cuda_{cuda} {
    CUcontext current = nullptr;
    cuda.cuCtxGetCurrent(&current);
    if (current != context) {
      entry_ = cuda.cuCtxPushCurrent(context);
      pushed_ = is_entered();
    }
    cuda.cuThreadExchangeStreamCaptureMode(&capture_mode_);
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope() {
    cuda_.cuThreadExchangeStreamCaptureMode(&capture_mode_);
    CUcontext popped = nullptr;
    if (pushed_) cuda_.cuCtxPopCurrent(&popped);
  }

  [[nodiscard]] bool is_entered() const { return entry_ == CUDA_SUCCESS; }
  void require() const { cuda_.check(entry_, "enter a context"); }

 private:
  const CudaLibrary& cuda_;
  CUresult entry_ = CUDA_SUCCESS;
  bool pushed_ = false;
  CUstreamCaptureMode capture_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace trimtab
