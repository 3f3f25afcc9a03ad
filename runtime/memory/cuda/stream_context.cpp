#include "memory/cuda/stream_context.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "core/error.hpp"
#include "memory/host_copy.hpp"

extern "C" const char trimtab_stream_image[];  // NOLINT(*-avoid-c-arrays)

namespace trimtab {
namespace {

// The arguments of a step kernel. The driver copies them within the call that takes them.
template <typename Batch>
struct StepArguments {
  Batch& batch;
  StreamSignal signal;
  int headed;
  std::array<void*, 3> pointers{&batch, &signal, &headed};

  [[nodiscard]] unsigned blocks() const { return batch.transfer_count == 0 ? 1 : batch.blocks(); }
};

}  // namespace

CudaStreamLibrary::CudaStreamLibrary(const CudaLibrary& basics) : CudaLibrary{basics} {
  void* const driver = ::dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  const auto find = [&]<typename Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(driver != nullptr ? ::dlsym(driver, symbol) : nullptr);
    if (function == nullptr) throw Error{Fault::environment, "the CUDA driver lacks {}; update it", symbol};
  };
#define TRIMTAB_QUOTE(symbol) #symbol
#define TRIMTAB_FIND(function) find(function, TRIMTAB_QUOTE(function));
  TRIMTAB_CUDA_STREAM_FUNCTIONS(TRIMTAB_FIND)
  TRIMTAB_FIND(cuStreamGetCaptureInfo_v2)
#undef TRIMTAB_FIND
#undef TRIMTAB_QUOTE
}

StreamContext::StreamContext(const CudaStreamLibrary& cuda, Driver& driver, CUcontext context)
    : cuda_{cuda}, context_{context} {
  CUdevice gpu = 0;
  cuda.check(cuda.cuCtxGetDevice(&gpu), "identify the GPU");
  cuda.check(cuda.cuDeviceGetAttribute(&multiprocessors_, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, gpu),
             "identify the GPU");
  CUmodule module = nullptr;
  cuda.check(cuda.cuModuleLoadData(&module, trimtab_stream_image), "load trimtab's kernels for streams");
  cuda.check(cuda.cuModuleGetFunction(&step_small_, module, "trimtab_step_small"), "load a kernel");
  cuda.check(cuda.cuModuleGetFunction(&step_large_, module, "trimtab_step_large"), "load a kernel");
  cuda.check(cuda.cuModuleGetFunction(&await_gate_, module, "trimtab_await_gate"), "load a kernel");
  void* witness = nullptr;
  cuda.check(cuda.cuMemHostAlloc(&witness, cache_line_bytes, CU_MEMHOSTALLOC_DEVICEMAP), "pin memory");
  witness_ = driver.locate(witness);
  if (witness_.device == nullptr) throw Error{Fault::environment, "CUDA does not say which GPU the stream is on"};
  has_memory_waits_ = captures_memory_waits();
}

StreamContext::~StreamContext() {
  if (!is_alive()) return;
  const ContextScope scope{cuda_, context_, std::nothrow};
  cuda_.cuMemFreeHost(witness_.allocation.base);
}

// A refusal on the application's stream would spoil its capture, so a stream of no importance tries first.
bool StreamContext::captures_memory_waits() const {
  CUstream trial = nullptr;
  if (cuda_.cuStreamCreate(&trial, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS) return false;
  bool works = cuda_.cuStreamBeginCapture(trial, CU_STREAM_CAPTURE_MODE_RELAXED) == CUDA_SUCCESS;
  if (works) {
    works = cuda_.cuStreamWaitValue32(trial, device_address(witness_.allocation.base), gate_open,
                                      CU_STREAM_WAIT_VALUE_EQ) == CUDA_SUCCESS;
    CUgraph graph = nullptr;
    works &= cuda_.cuStreamEndCapture(trial, &graph) == CUDA_SUCCESS;
    if (graph != nullptr) cuda_.cuGraphDestroy(graph);
  }
  cuda_.cuStreamDestroy(trial);
  if (!works) notify("streams on this GPU cannot wait for a value in memory, so a kernel waits in their place");
  return works;
}

// The blocks that read one header take turns, a microsecond each, in which one of them moves about 32 KiB. The square
// root balances the two.
BatchGrid StreamContext::grid_for(const StreamKernel& kernel) const {
  constexpr double bytes_per_turn = 32 * 1024;
  std::size_t largest_bytes = 0;
  for (const Transfer& transfer : kernel.transfers) largest_bytes = std::max(largest_bytes, transfer.bytes);
  const auto all_blocks = 2 * static_cast<unsigned>(multiprocessors_);
  if (kernel.headed == Headed::neither) return {kernel_threads, all_blocks};
  const auto blocks = static_cast<unsigned>(std::sqrt(static_cast<double>(largest_bytes) / bytes_per_turn));
  const auto threads = std::clamp<std::size_t>(std::bit_ceil(largest_bytes / 4), kernel_threads, most_step_threads);
  return {static_cast<unsigned>(threads), std::clamp(blocks, 1U, all_blocks)};
}

// A node keeps its kernel when it is amended, so one that may be has room for the most from the start.
void StreamContext::launch(const StreamKernel& kernel, CUstream stream, bool may_be_amended) const {
  std::span<const Transfer> left = kernel.transfers;
  const BatchGrid grid = grid_for(kernel);
  const auto launch_batch = [&]<typename Batch>(CUfunction function, Batch& batch) {
    StepArguments<Batch> arguments{batch, left.empty() ? kernel.signal : StreamSignal{},
                                   static_cast<int>(kernel.headed)};
    cuda_.check(cuda_.cuLaunchKernel(function, arguments.blocks(), 1, 1, grid.threads, 1, 1, 0, stream,
                                     arguments.pointers.data(), nullptr),
                "launch a kernel on the stream");
  };
  for (bool is_first = true; is_first || !left.empty(); is_first = false) {
    LargeBatch large;
    left = left.subspan(fill_batch(large, left.data(), left.size(), grid));
    if (may_be_amended || !fits_small_batch(large)) {
      launch_batch(step_large_, large);
    } else {
      SmallBatch small = small_batch_of(large);
      launch_batch(step_small_, small);
    }
  }
}

bool StreamContext::amend(CUgraphNode node, const StreamKernel& kernel) const {
  LargeBatch batch;
  const BatchGrid grid = grid_for(kernel);
  if (fill_batch(batch, kernel.transfers.data(), kernel.transfers.size(), grid) < kernel.transfers.size()) {
    return false;
  }
  StepArguments<LargeBatch> arguments{batch, kernel.signal, static_cast<int>(kernel.headed)};
  CUDA_KERNEL_NODE_PARAMS parameters{};
  parameters.func = step_large_;
  parameters.gridDimX = arguments.blocks();
  parameters.blockDimX = grid.threads;
  parameters.gridDimY = parameters.gridDimZ = parameters.blockDimY = parameters.blockDimZ = 1;
  parameters.kernelParams = arguments.pointers.data();
  return cuda_.cuGraphKernelNodeSetParams(node, &parameters) == CUDA_SUCCESS;
}

void StreamContext::await(const std::uint32_t* gate, bool by_kernel, CUstream stream) const {
  std::array<void*, 1> arguments{static_cast<void*>(&gate)};
  cuda_.check(by_kernel || !has_memory_waits_
                  ? cuda_.cuLaunchKernel(await_gate_, 1, 1, 1, 1, 1, 1, 0, stream, arguments.data(), nullptr)
                  : cuda_.cuStreamWaitValue32(stream, device_address(gate), gate_open, CU_STREAM_WAIT_VALUE_EQ),
              "make the stream wait");
}

void StreamContext::load_reductions() {
  std::call_once(reductions_loaded_, [this] { reductions_.emplace(cuda_, multiprocessors_); });
}

void StreamContext::reduce(const DeviceReduction& reduction, const StreamSignal& signal, CUstream stream) const {
  if (!reductions_) throw Error{Fault::environment, "the kernels that reduce on streams have not been loaded"};
  reductions_->reduce(reduction, stream, signal);
}

}  // namespace trimtab
