#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <ranges>
#include <vector>

#include "core/error.hpp"
#include "memory/cuda/contexts.hpp"
#include "memory/cuda/cuda_device.hpp"
#include "memory/cuda/library.hpp"
#include "memory/device.hpp"
#include "topology/machine.hpp"

namespace trimtab {
namespace {

class CudaDriver final : public Driver, public CudaContexts {
 public:
  explicit CudaDriver(const CudaLibrary& cuda) : cuda_{cuda} {}

  Location locate(const void* address) override {
    const PointerInfo info = cuda_.inspect(address);
    // Pinned memory of no context, as from the virtual-memory API, must not make one appear.
    if (info.kind == MemoryKind::host || (info.kind == MemoryKind::pinned && info.context == nullptr)) return {};
    const std::scoped_lock lock{mutex_};
    if (info.context == nullptr) return {info.kind, &device_in(context_on(info.ordinal)), info.allocation};
    // An allocation dies with its context, so one that was seen before spares asking whether its device still lives.
    Owner& owner = owners_[info.allocation.id % owners_.size()];
    if (owner.device == nullptr || owner.allocation != info.allocation.id) {
      owner = {info.allocation.id, &device_in(info.context)};
    }
    return {info.kind, owner.device, info.allocation};
  }

  bool may_have_started() override {
    CUcontext context = nullptr;
    return cuda_.cuCtxGetCurrent(&context) != CUDA_ERROR_NOT_INITIALIZED;
  }

  bool is_alive(const Allocation& allocation) override { return cuda_.is_alive(allocation); }

  Device* current() override {
    CUcontext context = nullptr;
    if (cuda_.cuCtxGetCurrent(&context) != CUDA_SUCCESS || context == nullptr) return nullptr;
    const std::scoped_lock lock{mutex_};
    return &device_in(context);
  }

  Device& start(int ordinal) override {
    int count = 0;
    cuda_.check(cuda_.cuInit(0), "start");
    cuda_.check(cuda_.cuDeviceGetCount(&count), "count the GPUs");
    if (count == 0) throw Error{Fault::environment, "CUDA finds no GPU"};
    const std::scoped_lock lock{mutex_};
    CUcontext context = context_on(ordinal % count);
    cuda_.check(cuda_.cuCtxSetCurrent(context), "enter a context");
    return device_in(context);
  }

  [[nodiscard]] const CudaLibrary& library() const override { return cuda_; }
  [[nodiscard]] CUcontext primary_context_of(const Device& device) const override {
    return static_cast<const CudaDevice&>(device).primary_context();
  }

 private:
  struct Owner {
    std::uint64_t allocation = 0;
    CudaDevice* device = nullptr;
  };

  // The thread's context if it is on that GPU, and otherwise the GPU's primary one.
  CUcontext context_on(int ordinal) {
    CUdevice gpu = 0;
    cuda_.check(cuda_.cuDeviceGet(&gpu, ordinal), "find a GPU");
    CUcontext context = nullptr;
    CUdevice current_gpu = 0;
    if (cuda_.cuCtxGetDevice(&current_gpu) == CUDA_SUCCESS && current_gpu == gpu) {
      cuda_.check(cuda_.cuCtxGetCurrent(&context), "find the context");
      return context;
    }
    CUcontext& primary = primary_contexts_[gpu];
    if (primary == nullptr) cuda_.check(cuda_.cuDevicePrimaryCtxRetain(&primary, gpu), "retain the primary context");
    return primary;
  }

  CudaDevice& device_in(CUcontext context) {
    for (const auto& device : std::views::reverse(devices_)) {
      if (device->serves(context)) return *device;
    }
    return *devices_.emplace_back(std::make_unique<CudaDevice>(cuda_, context));
  }

  CudaLibrary cuda_;
  std::mutex mutex_;
  std::map<CUdevice, CUcontext> primary_contexts_;
  std::vector<std::unique_ptr<CudaDevice>> devices_;  // those of destroyed contexts stay, as pools still name them
  std::array<Owner, 256> owners_;                     // direct-mapped
};

}  // namespace

std::unique_ptr<Driver> load_driver() {
  if (!gpu_is_visible()) return nullptr;
  const std::optional<CudaLibrary> cuda = CudaLibrary::load();
  return cuda ? std::make_unique<CudaDriver>(*cuda) : nullptr;
}

}  // namespace trimtab
