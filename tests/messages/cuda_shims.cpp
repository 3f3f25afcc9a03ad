// Turns the library's objects into libtrimtab_shimmed.so, which counts and refuses its own calls of the real driver.
// The linker sends the library's dlsym here, so the calls of the program and of Open MPI are spared.
#include "tests/messages/cuda_shims.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "memory/cuda/stream_context.hpp"
#include "memory/host_copy.hpp"
#include "tests/faults/fault_point.hpp"

namespace scenario {
namespace {

using trimtab::CudaLibrary;

struct Refusal {
  const char* fault;
  CUresult result;
  std::atomic<bool> injected = false;
  std::atomic<bool> told = false;
};

Refusal pinned_refusal{"pinned", CUDA_ERROR_OUT_OF_MEMORY};
Refusal device_refusal{"device", CUDA_ERROR_OUT_OF_MEMORY};
Refusal pin_refusal{"pin", CUDA_ERROR_OUT_OF_MEMORY};
Refusal export_refusal{"export", CUDA_ERROR_NOT_SUPPORTED};
Refusal open_refusal{"open", CUDA_ERROR_INVALID_VALUE};
std::atomic<std::size_t> launch_count = 0;
CudaLibrary real_driver;  // only the functions that have shims

template <auto Function>
void* past_fault_point = nullptr;

// What the library has taken from the driver and not given back. With COUNT_GPU_LEAKS set, any is named at the exit.
struct Holdings {
  struct Kind {
    std::string_view taken_by;  // how the functions' names begin
    std::string_view returned_by;
    std::atomic<long> count = 0;
  };

  ~Holdings() {
    for (const Kind& kind : kinds) {
      if (kind.count == 0 || std::getenv("COUNT_GPU_LEAKS") == nullptr) continue;
      std::fprintf(stderr, "LEAKED %ld of %s\n", kind.count.load(), std::string{kind.taken_by}.c_str());
    }
  }

  void note(std::string_view function) {
    for (Kind& kind : kinds) {
      if (function.starts_with(kind.taken_by)) ++kind.count;
      if (function == kind.returned_by) --kind.count;
    }
  }

  std::array<Kind, 6> kinds{{{"cuMemAlloc", "cuMemFree"},
                             {"cuMemHostAlloc", "cuMemFreeHost"},
                             {"cuMemHostRegister", "cuMemHostUnregister"},
                             {"cuIpcOpenMemHandle", "cuIpcCloseMemHandle"},
                             {"cuEventCreate", "cuEventDestroy"},
                             {"cuStreamCreate", "cuStreamDestroy"}}};
} holdings;

template <auto Function>
std::string_view unversioned_name;

template <auto Function, typename... Arguments>
CUresult fallible(Arguments... arguments) {
  if (is_refused("gpu_call")) return CUDA_ERROR_OUT_OF_MEMORY;
  const CUresult result = reinterpret_cast<CUresult (*)(Arguments...)>(past_fault_point<Function>)(arguments...);
  if (result == CUDA_SUCCESS) holdings.note(unversioned_name<Function>);
  return result;
}

template <auto Function, typename... Arguments>
CUresult counting(Arguments... arguments) {
  ++launch_count;
  return (real_driver.*Function)(arguments...);
}

template <auto Function, Refusal& Kind, typename... Arguments>
CUresult refusing(Arguments... arguments) {
  if (!Kind.injected) return (real_driver.*Function)(arguments...);
  if (!Kind.told.exchange(true)) std::fprintf(stderr, "shim refused %s\n", Kind.fault);
  return Kind.result;
}

// A device cannot start without the line that holds its flag.
CUresult refusing_all_but_a_flag(void** memory, std::size_t bytes, unsigned flags) {
  if (bytes <= trimtab::cache_line_bytes) return real_driver.cuMemHostAlloc(memory, bytes, flags);
  return refusing<&CudaLibrary::cuMemHostAlloc, pinned_refusal>(memory, bytes, flags);
}

void* shim_or(void* found, std::string_view symbol) {
  const auto replace = [&]<typename Real>(const char* name, Real& real, auto* shim) {
    if (found == nullptr || symbol != name) return;
    real = reinterpret_cast<Real>(found);
    found = reinterpret_cast<void*>(shim);
  };
// The second step lets cuda.h turn a name into its versioned one, as in the library's look-up.
#define QUOTE(name) #name
#define SHIM(function, ...) replace(QUOTE(function), real_driver.function, decltype(&::function){__VA_ARGS__})
  SHIM(cuLaunchKernel, counting<&CudaLibrary::cuLaunchKernel>);
  SHIM(cuMemcpyAsync, counting<&CudaLibrary::cuMemcpyAsync>);
  SHIM(cuMemcpy2DAsync, counting<&CudaLibrary::cuMemcpy2DAsync>);
  SHIM(cuMemHostAlloc, refusing_all_but_a_flag);
  SHIM(cuMemAlloc, refusing<&CudaLibrary::cuMemAlloc, device_refusal>);
  SHIM(cuMemHostRegister, refusing<&CudaLibrary::cuMemHostRegister, pin_refusal>);
  SHIM(cuIpcGetMemHandle, refusing<&CudaLibrary::cuIpcGetMemHandle, export_refusal>);
  SHIM(cuIpcOpenMemHandle, refusing<&CudaLibrary::cuIpcOpenMemHandle, open_refusal>);
#define FALLIBLE(function)                                                          \
  unversioned_name<&trimtab::CudaStreamLibrary::function> = #function;              \
  replace(QUOTE(function), past_fault_point<&trimtab::CudaStreamLibrary::function>, \
          decltype(&::function){fallible<&trimtab::CudaStreamLibrary::function>});
  TRIMTAB_CUDA_FUNCTIONS(FALLIBLE)
  TRIMTAB_CUDA_STREAM_FUNCTIONS(FALLIBLE)
#undef FALLIBLE
#undef SHIM
#undef QUOTE
  return found;
}

bool inject_refusal(std::string_view fault) {
  const std::array all{&pinned_refusal, &device_refusal, &pin_refusal, &export_refusal, &open_refusal};
  const auto found = std::ranges::find(all, fault, &Refusal::fault);
  if (found != all.end()) (*found)->injected = true;
  return found != all.end();
}

constexpr CudaShims the_shims{[] { return launch_count.load(); }, inject_refusal};

}  // namespace
}  // namespace scenario

extern "C" [[gnu::visibility("default")]] const scenario::CudaShims* cuda_shims() { return &scenario::the_shims; }

// RTLD_NEXT keeps its meaning, since dlsym is still called from within this library.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names
extern "C" void* __real_dlsym(void* handle, const char* symbol);
extern "C" void* __wrap_dlsym(void* handle, const char* symbol) {
  return scenario::shim_or(__real_dlsym(handle, symbol), symbol);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
