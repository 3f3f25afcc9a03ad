// The scenarios on a real GPU, through CUDA's static runtime, and those that only CUDA can play.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <unistd.h>

#include "tests/messages/buffer.hpp"
#include "tests/messages/cuda_shims.hpp"

#define CUDA(call) scenario::require_success(call, #call)
// The driver is not linked, so that the program builds without one.
#define DRIVER(name, ...) CUDA(scenario::from_driver<decltype(name)>(#name)(__VA_ARGS__))

namespace scenario {
namespace {

void require_success(int status, const char* call, Place place = Place::current()) {
  check_equal(status, 0, call, place);
  if (status != 0) std::_Exit(1);
}

template <typename Function>
Function* from_driver(const char* name) {
  void* const function = ::dlsym(::dlopen("libcuda.so.1", RTLD_NOW), name);
  REQUIRE(function != nullptr);
  return reinterpret_cast<Function*>(function);
}

// Returns after 20 ms.
constexpr const char* spinning_kernel = R"(
.version 7.0
.target sm_70
.address_size 64
.visible .entry spin() {
  .reg .u64 %end, %now;
  .reg .pred %early;
  mov.u64 %end, %globaltimer;
  add.u64 %end, %end, 20000000;
again:
  mov.u64 %now, %globaltimer;
  setp.lt.u64 %early, %now, %end;
  @%early bra again;
  ret;
})";

cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

// Does nothing with CUDA until it is asked for memory.
class CudaGpu final : public Gpu {
 public:
  std::byte* allocate(Kind kind, std::size_t bytes) override {
    void* memory = nullptr;
    switch (kind) {
      case Kind::pinned: CUDA(cudaMallocHost(&memory, bytes)); break;
      case Kind::managed: CUDA(cudaMallocManaged(&memory, bytes, cudaMemAttachGlobal)); break;
      case Kind::pooled:
        CUDA(cudaMallocAsync(&memory, bytes, stream()));
        CUDA(cudaStreamSynchronize(stream()));
        break;
      case Kind::mapped: return map_memory(bytes);
      default: CUDA(cudaMalloc(&memory, bytes));
    }
    return static_cast<std::byte*>(memory);
  }

  void release(Kind kind, std::byte* memory) override {
    REQUIRE(kind != Kind::mapped);
    CUDA(kind == Kind::pinned ? cudaFreeHost(memory) : cudaFree(memory));
  }

  std::size_t free_bytes() override {
    std::size_t free = 0;
    std::size_t total = 0;
    CUDA(cudaMemGetInfo(&free, &total));
    return free;
  }
  void pin(std::byte* memory, std::size_t bytes) override {
    CUDA(cudaHostRegister(memory, bytes, cudaHostRegisterDefault));
  }
  void unpin(std::byte* memory) override { CUDA(cudaHostUnregister(memory)); }

  void write(std::byte* to, const std::byte* from, std::size_t bytes) override {
    CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream()));
    CUDA(cudaStreamSynchronize(stream()));
  }
  void read(std::byte* to, const std::byte* from, std::size_t bytes) override { write(to, from, bytes); }

  void write_unawaited(std::byte* to, const std::byte* from, std::size_t bytes) override {
    const auto hold_up = [] { CUDA(cudaLaunchHostFunc(nullptr, [](void*) { ::usleep(3000); }, nullptr)); };
    source_ = allocate(Kind::device, bytes);
    write(source_, from, bytes);
    hold_up();
    CUDA(cudaMemset(to, 0xee, bytes));
    hold_up();
    CUDA(cudaMemcpy(to, source_, bytes, cudaMemcpyDeviceToDevice));
  }
  void await_writes(std::byte* /*memory*/) override {
    CUDA(cudaStreamSynchronize(nullptr));
    release(Kind::device, source_);
  }

  void move_pages(std::byte* managed, std::size_t bytes, bool to_host) override {
    int pages_move = 0;
    CUDA(cudaDeviceGetAttribute(&pages_move, cudaDevAttrConcurrentManagedAccess, 0));
    if (pages_move == 0) return;
#if CUDART_VERSION >= 13000
    const cudaMemLocation location{to_host ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice, 0};
    CUDA(cudaMemPrefetchAsync(managed, bytes, location, 0, stream()));
#else
    CUDA(cudaMemPrefetchAsync(managed, bytes, to_host ? cudaCpuDeviceId : 0, stream()));
#endif
    CUDA(cudaStreamSynchronize(stream()));
  }

  void keep_busy() override {
    static const cudaStream_t busy = new_stream();
    static const CUfunction spin = [] {
      CUmodule module = nullptr;
      CUfunction function = nullptr;
      DRIVER(cuModuleLoadData, &module, spinning_kernel);
      DRIVER(cuModuleGetFunction, &function, module, "spin");
      return function;
    }();
    DRIVER(cuLaunchKernel, spin, 1, 1, 1, 1, 1, 1, 0, busy, nullptr, nullptr);
  }

  std::optional<Counts> counts() override {
    if (shims() == nullptr) return {};
    return Counts{.launches = shims()->launches()};
  }
  bool inject(std::string_view fault) override { return shims() != nullptr && shims()->inject(fault); }

 private:
  static const CudaShims* shims() {
    static const auto find = reinterpret_cast<const CudaShims* (*)()>(::dlsym(RTLD_DEFAULT, "cuda_shims"));
    return find != nullptr ? find() : nullptr;
  }

  static cudaStream_t stream() {
    static const cudaStream_t own = new_stream();
    return own;
  }

  static std::byte* map_memory(std::size_t least_bytes) {
    CUDA(cudaFree(nullptr));
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    std::size_t granule = 0;
    DRIVER(cuMemGetAllocationGranularity, &granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    const std::size_t bytes = (least_bytes + granule - 1) / granule * granule;
    const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle = 0;
    CUdeviceptr address = 0;
    DRIVER(cuMemCreate, &handle, bytes, &properties, 0);
    DRIVER(cuMemAddressReserve, &address, bytes, 0, 0, 0);
    DRIVER(cuMemMap, address, bytes, 0, handle, 0);
    DRIVER(cuMemSetAccess, address, bytes, &access, 1);
    return reinterpret_cast<std::byte*>(address);
  }

  std::byte* source_ = nullptr;  // of the write that has not been awaited
};

// Comes first in its job, whose CUDA_VISIBLE_DEVICES hides every GPU. visible= is its value after MPI_Init.
void cuda_starts_late_or_never() {
  const std::string visible = option("visible");
  REQUIRE((visible.empty() ? ::unsetenv("CUDA_VISIBLE_DEVICES")
                           : ::setenv("CUDA_VISIBLE_DEVICES", visible.c_str(), 1)) == 0);
  between_host_on_rank_0_and_device();
  // The library remembers a call that is repeated, and must notice when it comes again with device memory.
  const auto add_up = [](int* number) { MPI_Allreduce(MPI_IN_PLACE, number, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); };
  int sum = 1;
  for (int repeat = 0; repeat < 3; ++repeat) add_up(&sum);
  CUcontext context = nullptr;
  if (rank() == 0) {
    CHECK_EQUAL(from_driver<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent")(&context), CUDA_ERROR_NOT_INITIALIZED);
    DRIVER(cuInit, 0);
  }
  between_host_on_rank_0_and_device();
  unsigned flags = 0;
  int has_context = 0;
  DRIVER(cuDevicePrimaryCtxGetState, 0, &flags, &has_context);
  CHECK_EQUAL(has_context, rank());
  void* on_device = nullptr;
  CUDA(cudaMalloc(&on_device, sizeof sum));
  CUDA(cudaMemcpy(on_device, &sum, sizeof sum, cudaMemcpyDefault));
  add_up(static_cast<int*>(on_device));
  CUDA(cudaMemcpy(&sum, on_device, sizeof sum, cudaMemcpyDefault));
  CUDA(cudaFree(on_device));
  CHECK(sum == size() * size() * size() * size());
}

void the_context_changes_before_the_wait() {
  CUcontext own = nullptr;
  CUcontext other = nullptr;
  CUDA(cudaFree(nullptr));
  DRIVER(cuCtxGetCurrent, &own);
  // The plain name stands for another version, with other arguments, in each toolkit.
  CUDA(from_driver<CUresult(CUcontext*, unsigned, CUdevice)>("cuCtxCreate_v2")(&other, 0, 0));
  DRIVER(cuCtxSetCurrent, nullptr);  // pops the new one, which was pushed on top of `own`
  for (const CUcontext meanwhile : {other, CUcontext{}}) {
    for_usual_cases(meanwhile != nullptr ? "another context" : "no context", [&](const Case& one) {
      Buffer buffer = one.buffer();
      MPI_Request request = one.start(buffer);
      DRIVER(cuCtxSetCurrent, meanwhile);
      wait(request);
      CUcontext current = own;
      DRIVER(cuCtxGetCurrent, &current);
      CHECK(current == meanwhile);
      DRIVER(cuCtxSetCurrent, own);
      buffer.expect(one.payload);
    });
  }
}

// Open MPI 4 answers for its build, and a variable tells whether the support is on.
void end_unless_cuda_aware() {
  const auto query = reinterpret_cast<int (*)()>(::dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support"));
  const auto* const is_on = static_cast<const bool*>(::dlsym(RTLD_DEFAULT, "opal_cuda_support"));
  if (query != nullptr && query() != 0 && (is_on == nullptr || *is_on)) return;
  if (rank() == 0) std::puts("skipped: Open MPI is not CUDA-aware");
  std::fflush(stdout);
  std::_Exit(MPI_Finalize());
}

}  // namespace
}  // namespace scenario

int main(int argc, char** argv) {
  using namespace scenario;
  CudaGpu gpu;
  return run_scenarios({argv, argv + argc}, &gpu,
                       {{"",
                         {SCENARIO(cuda_starts_late_or_never), SCENARIO(the_context_changes_before_the_wait),
                          SCENARIO(end_unless_cuda_aware)}}});
}
