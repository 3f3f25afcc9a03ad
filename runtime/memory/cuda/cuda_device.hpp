#pragma once

#include <array>
#include <mutex>
#include <optional>
#include <vector>

#include "memory/cuda/kernels.hpp"
#include "memory/cuda/library.hpp"
#include "memory/device.hpp"

namespace trimtab {

// A private non-blocking stream in one of the application's contexts.
class CudaDevice final : public Device {
 public:
  CudaDevice(const CudaLibrary& cuda, CUcontext context);
  CudaDevice(const CudaDevice&) = delete;
  CudaDevice& operator=(const CudaDevice&) = delete;
  ~CudaDevice() override;

  // cudaDeviceReset destroys all that a context holds and keeps its handle. From then on this object is inert.
  [[nodiscard]] bool serves(CUcontext context) const { return context == context_ && is_alive(); }

  [[nodiscard]] Identity identity() const override { return identity_; }
  std::byte* allocate(MemoryKind kind, std::size_t bytes) override;
  void release(MemoryKind kind, std::byte* memory) noexcept override;
  bool adopt(const Allocation& allocation) override;
  void copy(const StridedCopy& copy) override;
  void exchange(const DeviceExchange& exchange) override;
  void reduce(const DeviceReduction& reduction) override;
  Fence fence() override;
  bool reached(Fence fence) override;
  std::optional<IpcHandle> export_memory(const Allocation& allocation) override;
  std::byte* open(const IpcHandle& handle) override;
  void close(std::byte* mapping) noexcept override;

 private:
  [[nodiscard]] bool is_alive() const { return cuda_.is_alive(witness_); }
  [[nodiscard]] ContextScope enter() const { return {cuda_, context_}; }
  [[nodiscard]] const Kernels& kernels() const;
  CUevent spare_event();

  const CudaLibrary& cuda_;
  CUcontext context_;
  Allocation witness_;  // dies with the context
  CUstream stream_ = nullptr;
  std::optional<Kernels> kernels_;
  Identity identity_;
  std::ptrdiff_t max_pitch_ = 0;

  std::mutex mutex_;
  std::array<std::uint64_t, 1024> adopted_{};  // ids, direct-mapped: forgetting one only repeats the work
  Fence last_reached_ = 0;
  Fence adoptions_done_ = 0;             // the first fence after the last wait for the legacy stream
  std::vector<CUevent> pending_events_;  // for the fences after last_reached_
  std::vector<CUevent> spare_events_;
};

}  // namespace trimtab
