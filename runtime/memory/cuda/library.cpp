#include "memory/cuda/library.hpp"

#include <dlfcn.h>

#include <array>

#include "core/error.hpp"

namespace trimtab {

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

void CudaLibrary::check(CUresult result, const char* action) const {
  if (result == CUDA_SUCCESS) return;
  const char* description = nullptr;
  cuGetErrorName(result, &description);
  throw Error{Fault::environment, "CUDA failed to {}: {}", action, description != nullptr ? description : "unknown"};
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
  // This fails until the application has initialised CUDA, and until then there is only host memory.
  const CUresult result =
      cuPointerGetAttributes(attributes.size(), attributes.data(), values.data(), device_address(address));
  if (result != CUDA_SUCCESS || type == 0) return {};
  info.kind = type == CU_MEMORYTYPE_HOST ? MemoryKind::pinned : MemoryKind::device;
  if (managed != 0) info.kind = MemoryKind::managed;
  return info;
}

bool CudaLibrary::is_alive(const Allocation& allocation) const {
  const PointerInfo now = inspect(allocation.base);
  return now.kind != MemoryKind::host && now.allocation.id == allocation.id;
}

}  // namespace trimtab
