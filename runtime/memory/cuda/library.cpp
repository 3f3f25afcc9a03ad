#include "memory/cuda/library.hpp"

#include <dlfcn.h>

#include <array>

#include "core/error.hpp"

namespace trimtab {
namespace {

// Whether this answer about a pointer says that there is no CUDA for it to belong to.
bool means_host_memory(CUresult result) {
  switch (result) {
    // The application has not started CUDA, has ended it, or has destroyed its context.
    case CUDA_ERROR_NOT_INITIALIZED:
    case CUDA_ERROR_DEINITIALIZED:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
    // CUDA cannot start.
    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_STUB_LIBRARY:
    case CUDA_ERROR_SYSTEM_NOT_READY:
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
    case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
    // cuda.h gives this one for a pointer that no context has allocated, mapped or registered.
    case CUDA_ERROR_INVALID_CONTEXT: return true;
    default: return false;
  }
}

}  // namespace

std::optional<CudaLibrary> CudaLibrary::load() {
  void* const driver = ::dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (driver == nullptr) return {};
  CudaLibrary cuda;
  const char* missing = nullptr;
  const auto find = [&]<typename Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(::dlsym(driver, symbol));
    if (function == nullptr) missing = symbol;
  };
#define TRIMTAB_QUOTE(symbol) #symbol
#define TRIMTAB_FIND(function) find(cuda.function, TRIMTAB_QUOTE(function));
  TRIMTAB_CUDA_FUNCTIONS(TRIMTAB_FIND)
#undef TRIMTAB_FIND
#undef TRIMTAB_QUOTE
  if (missing == nullptr) return cuda;
  notify(fmt::format("the CUDA driver lacks {}, so GPU buffers are not supported; update the driver", missing));
  return {};
}

PointerInfo CudaLibrary::inspect(const void* address) const {
  std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                        CU_POINTER_ATTRIBUTE_CONTEXT,     CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                        CU_POINTER_ATTRIBUTE_BUFFER_ID,   CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                        CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  unsigned type = 0;
  unsigned managed = 0;
  PointerInfo info;
  std::array<void*, attributes.size()> values{&type,
                                              &managed,
                                              &info.context,
                                              &info.ordinal,
                                              &info.allocation.id,
                                              &info.allocation.base,
                                              &info.allocation.bytes};
  const CUresult result =
      cuPointerGetAttributes(attributes.size(), attributes.data(), values.data(), device_address(address));
  if (result != CUDA_SUCCESS) {
    if (address == nullptr || means_host_memory(result)) return {};
    fail(result, "say where a buffer is");
  }
  if (type == 0) return {};
  info.kind = type == CU_MEMORYTYPE_HOST ? MemoryKind::pinned : MemoryKind::device;
  if (managed != 0) info.kind = MemoryKind::managed;
  return info;
}

bool CudaLibrary::is_alive(const Allocation& allocation) const noexcept {
  try {
    const PointerInfo now = inspect(allocation.base);
    return now.kind != MemoryKind::host && now.allocation.id == allocation.id;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace trimtab
