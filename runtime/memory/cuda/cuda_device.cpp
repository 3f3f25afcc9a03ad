#include "memory/cuda/cuda_device.hpp"

#include <bit>
#include <functional>
#include <string_view>

#include "core/error.hpp"
#include "memory/host_copy.hpp"

namespace trimtab {
namespace {

// CU_DEVICE_ATTRIBUTE_MPS_ENABLED, which toolkits before 12.3 do not name and their drivers refuse.
constexpr int mps_enabled_attribute = 133;

}  // namespace

CudaDevice::CudaDevice(const CudaLibrary& cuda, CUcontext context) : cuda_{cuda}, context_{context} {
  const ContextScope scope = enter();
  CUuuid uuid{};
  cuda.check(cuda.cuCtxGetDevice(&gpu_), "identify the GPU");
  cuda.check(cuda.cuDeviceGetUuid(&uuid, gpu_), "identify the GPU");
  const auto attribute = [&](int which) {
    int value = 0;
    return cuda.cuDeviceGetAttribute(&value, static_cast<CUdevice_attribute>(which), gpu_) == CUDA_SUCCESS ? value : 0;
  };
  identity_ = {.gpu = std::hash<std::string_view>{}({uuid.bytes, sizeof uuid.bytes}),
               .mps = attribute(mps_enabled_attribute) != 0};
  max_pitch_ = attribute(CU_DEVICE_ATTRIBUTE_MAX_PITCH);
  pins_in_place_ = attribute(CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM) != 0;
  shares_managed_memory_ = attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS) != 0;

  void* witness = nullptr;
  cuda.check(cuda.cuMemHostAlloc(&witness, cache_line_bytes, CU_MEMHOSTALLOC_DEVICEMAP), "pin memory");
  witness_ = cuda.inspect(witness).allocation;
  if (const CUresult result = cuda.cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING); result != CUDA_SUCCESS) {
    cuda.cuMemFreeHost(witness);
    cuda.check(result, "create a stream");
  }
  flag_ = static_cast<std::uint64_t*>(witness);
  timeline_.emplace(cuda, context, stream_, *flag_);
  // Without MPS, the write could make the GPU switch to this process, which copies alone do not.
  if (identity_.mps && shares_managed_memory_) timeline_->write_flag_at_fences();
  try {
    codec_.emplace(cuda);
    kernels_.emplace(cuda, attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
  } catch (const Error& error) {
    identity_.has_kernels = false;
    notify(fmt::format("{}; GPU buffers will be staged through the host", error.what()));
  }
}

CudaDevice::~CudaDevice() {
  if (!is_alive()) return;
  const ContextScope scope = try_to_enter();
  timeline_->destroy_events();
  residence_.release();
  if (kernels_) kernels_->unload();
  if (codec_) codec_->unload();
  cuda_.cuStreamDestroy(stream_);
  cuda_.cuMemFreeHost(witness_.base);
}

CUcontext CudaDevice::primary_context() const {
  // Retaining a primary context that is not active would create it.
  unsigned flags = 0;
  int active = 0;
  if (!is_alive() || cuda_.cuDevicePrimaryCtxGetState(gpu_, &flags, &active) != CUDA_SUCCESS || active == 0) return {};
  CUcontext primary = nullptr;
  if (cuda_.cuDevicePrimaryCtxRetain(&primary, gpu_) != CUDA_SUCCESS) return {};
  cuda_.cuDevicePrimaryCtxRelease(gpu_);
  return primary == context_ ? primary : nullptr;
}

std::byte* CudaDevice::allocate(MemoryKind kind, std::size_t bytes) {
  const ContextScope scope = try_to_enter();
  if (!scope.is_entered()) return nullptr;
  if (kind == MemoryKind::pinned) {
    void* memory = nullptr;
    const CUresult result = cuda_.cuMemHostAlloc(&memory, bytes, CU_MEMHOSTALLOC_PORTABLE);
    return result == CUDA_SUCCESS ? static_cast<std::byte*>(memory) : nullptr;
  }
  CUdeviceptr memory = 0;
  const CUresult result = kind == MemoryKind::managed ? cuda_.cuMemAllocManaged(&memory, bytes, CU_MEM_ATTACH_GLOBAL)
                                                      : cuda_.cuMemAlloc(&memory, bytes);
  return result == CUDA_SUCCESS ? reinterpret_cast<std::byte*>(memory) : nullptr;
}

void CudaDevice::release(MemoryKind kind, std::byte* memory) noexcept {
  if (!is_alive()) return;
  const ContextScope scope = try_to_enter();
  if (kind == MemoryKind::pinned) {
    cuda_.cuMemFreeHost(memory);
  } else {
    cuda_.cuMemFree(device_address(memory));
  }
}

bool CudaDevice::pin(std::byte* memory, std::size_t bytes) {
  // A copy cannot span two registrations.
  const auto is_pinned = [&] {
    try {
      const PointerInfo first = cuda_.inspect(memory);
      return first.kind == MemoryKind::pinned && cuda_.inspect(memory + bytes - 1).allocation.id == first.allocation.id;
    } catch (const Error&) {
      return false;
    }
  };
  if (bytes == 0 || is_pinned()) return true;
  if (!pins_in_place_) return false;
  const ContextScope scope = try_to_enter();
  if (!scope.is_entered()) return false;
  const CUresult result =
      cuda_.cuMemHostRegister(memory, bytes, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
  return result == CUDA_SUCCESS || is_pinned();  // another thread may have come first
}

void CudaDevice::unpin(std::byte* memory) noexcept {
  if (!is_alive()) return;
  const ContextScope scope = try_to_enter();
  cuda_.cuMemHostUnregister(memory);
}

bool CudaDevice::resides_on_host(const std::byte* memory, std::size_t bytes) {
  if (!shares_managed_memory_ || bytes == 0) return false;
  const ContextScope scope = try_to_enter();
  return scope.is_entered() && residence_.is_on_host(memory, bytes);
}

void CudaDevice::prefetch(const std::byte* memory, std::size_t bytes, bool to_host) {
  if (!shares_managed_memory_ || bytes == 0) return;
  try {
    const Timeline::Work work = begin_work();
#if CUDA_VERSION >= 13000
    CUmemLocation place{};
    place.type = to_host ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE;
    place.id = to_host ? 0 : gpu_;
    cuda_.cuMemPrefetchAsync(device_address(memory), bytes, place, 0, stream_);
#else
    cuda_.cuMemPrefetchAsync(device_address(memory), bytes, to_host ? CU_DEVICE_CPU : gpu_, stream_);
#endif
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the work that follows reports a GPU that has failed
  }
}

// SYNC_MEMOPS makes the application's later cudaMemcpy and cudaMemset calls finish before they return, so only those
// already made need awaiting, on the legacy stream. Memory of no context is awaited at every use: the virtual-memory
// API's refuses the attribute, and cudaMallocAsync's accepts it but lets copies return early all the same.
bool CudaDevice::adopt(const Allocation& allocation) {
  const std::scoped_lock lock{adoption_mutex_};
  std::uint64_t& known = adopted_[allocation.id % adopted_.size()];
  if (known != allocation.id) {
    const ContextScope scope = enter();
    const unsigned enable = 1;
    const bool synchronous = cuda_.inspect(allocation.base).context != nullptr &&
                             cuda_.cuPointerSetAttribute(&enable, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
                                                         device_address(allocation.base)) == CUDA_SUCCESS;
    // This fails while a blocking stream is being captured, and then the legacy stream must be left alone.
    CUstreamCaptureStatus capture{};
    const CUresult result = cuda_.cuStreamIsCapturing(CU_STREAM_LEGACY, &capture);
    if (result < CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED || result > CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD) {
      cuda_.check(result, "say whether a stream is being captured");
      const Timeline::Work work = begin_work();
      work.wait_for(CU_STREAM_LEGACY);
      adoptions_done_ = work.number();
      if (synchronous) known = allocation.id;
    }
  }
  return !timeline_->has_passed(adoptions_done_);
}

void CudaDevice::copy(const StridedCopy& copy) {
  if (copy.row_bytes == 0) return;
  const Timeline::Work work = begin_work();
  const auto is_pitch = [&](std::ptrdiff_t stride) {
    return stride >= static_cast<std::ptrdiff_t>(copy.row_bytes) && stride <= max_pitch_;
  };
  if (copy.rows > 1 && is_pitch(copy.from_stride) && is_pitch(copy.to_stride)) {
    CUDA_MEMCPY2D rows{};
    rows.srcMemoryType = rows.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
    rows.srcDevice = device_address(copy.from);
    rows.srcPitch = static_cast<std::size_t>(copy.from_stride);
    rows.dstDevice = device_address(copy.to);
    rows.dstPitch = static_cast<std::size_t>(copy.to_stride);
    rows.WidthInBytes = copy.row_bytes;
    rows.Height = copy.rows;
    // The driver may refuse pitches that it did not choose itself, and rows that span several allocations.
    if (cuda_.cuMemcpy2DAsync(&rows, stream_) == CUDA_SUCCESS) return;
  }
  for (std::ptrdiff_t row = 0; row < static_cast<std::ptrdiff_t>(copy.rows); ++row) {
    cuda_.check(cuda_.cuMemcpyAsync(device_address(copy.to + row * copy.to_stride),
                                    device_address(copy.from + row * copy.from_stride), copy.row_bytes, stream_),
                "copy a buffer");
  }
}

const Kernels& CudaDevice::kernels() const {
  if (!kernels_) throw Error{Fault::environment, "trimtab's kernels could not be loaded on this GPU"};
  return *kernels_;
}

void CudaDevice::exchange(const DeviceExchange& exchange) {
  const Timeline::Work work = begin_work();
  kernels().exchange(exchange, stream_);
}

void CudaDevice::reduce(const DeviceReduction& reduction) {
  const Timeline::Work work = begin_work();
  kernels().reduce(reduction, stream_);
}

void CudaDevice::transfer(std::span<const Transfer> transfers) {
  const Timeline::Work work = begin_work();
  // Some GPUs keep managed memory from the CPU until the driver itself has seen the kernel end: no flag will do there.
  const KernelFlag flag{shares_managed_memory_ ? flag_ : nullptr, work.number()};
  if (kernels().transfer(transfers, flag, stream_) && flag.address != nullptr) work.raises_flag();
}

const CodecKernels& CudaDevice::codec() const {
  if (!codec_) throw Error{Fault::environment, "trimtab's codec could not be loaded on this GPU"};
  return *codec_;
}

void CudaDevice::encode(const Encoding& encoding) {
  const Timeline::Work work = begin_work();
  codec().encode(encoding, stream_);
}

void CudaDevice::decode(const Decoding& decoding) {
  const Timeline::Work work = begin_work();
  codec().decode(decoding, stream_);
}

std::optional<IpcHandle> CudaDevice::export_memory(const Allocation& allocation) {
  const ContextScope scope = try_to_enter();
  if (!scope.is_entered()) return {};
  CUipcMemHandle handle{};
  if (cuda_.cuIpcGetMemHandle(&handle, device_address(allocation.base)) != CUDA_SUCCESS) return {};
  return std::bit_cast<IpcHandle>(handle);
}

std::byte* CudaDevice::open(const IpcHandle& handle) {
  const ContextScope scope = try_to_enter();
  if (!scope.is_entered()) return nullptr;
  CUdeviceptr mapping = 0;
  const CUresult result =
      cuda_.cuIpcOpenMemHandle(&mapping, std::bit_cast<CUipcMemHandle>(handle), CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
  return result == CUDA_SUCCESS ? reinterpret_cast<std::byte*>(mapping) : nullptr;
}

void CudaDevice::close(std::byte* mapping) noexcept {
  if (!is_alive()) return;
  const ContextScope scope = try_to_enter();
  cuda_.cuIpcCloseMemHandle(device_address(mapping));
}

}  // namespace trimtab
