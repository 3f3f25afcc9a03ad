#pragma once

#include <array>
#include <mutex>
#include <optional>

#include "memory/cuda/codec_kernels.hpp"
#include "memory/cuda/kernels.hpp"
#include "memory/cuda/library.hpp"
#include "memory/cuda/residence.hpp"
#include "memory/cuda/timeline.hpp"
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
  // Null unless its context is alive, and its GPU's primary one.
  [[nodiscard]] CUcontext primary_context() const;

  [[nodiscard]] Identity identity() const override { return identity_; }
  std::byte* allocate(MemoryKind kind, std::size_t bytes) override;
  void release(MemoryKind kind, std::byte* memory) noexcept override;
  bool pin(std::byte* memory, std::size_t bytes) override;
  void unpin(std::byte* memory) noexcept override;
  bool resides_on_host(const std::byte* memory, std::size_t bytes) override;
  void prefetch(const std::byte* memory, std::size_t bytes, bool to_host) override;
  bool adopt(const Allocation& allocation) override;
  void copy(const StridedCopy& copy) override;
  void exchange(const DeviceExchange& exchange) override;
  void reduce(const DeviceReduction& reduction) override;
  void transfer(std::span<const Transfer> transfers) override;
  void encode(const Encoding& encoding) override;
  void decode(const Decoding& decoding) override;
  Fence fence() override { return timeline_->fence(/*is_urgent=*/true); }
  Fence light_fence() override { return timeline_->fence(/*is_urgent=*/false); }
  bool reached(Fence fence) override { return timeline_->reached(fence); }
  std::optional<IpcHandle> export_memory(const Allocation& allocation) override;
  std::byte* open(const IpcHandle& handle) override;
  void close(std::byte* mapping) noexcept override;

 private:
  [[nodiscard]] bool is_alive() const { return cuda_.is_alive(witness_); }
  [[nodiscard]] ContextScope enter() const { return {cuda_, context_}; }
  [[nodiscard]] ContextScope try_to_enter() const { return {cuda_, context_, std::nothrow}; }
  [[nodiscard]] const Kernels& kernels() const;
  [[nodiscard]] const CodecKernels& codec() const;
  // All that goes on the stream goes there while one of these lives, or fences would not cover it.
  [[nodiscard]] Timeline::Work begin_work() { return Timeline::Work{*timeline_}; }

  const CudaLibrary& cuda_;
  CUcontext context_;
  CUdevice gpu_ = 0;
  Allocation witness_;             // dies with the context
  std::uint64_t* flag_ = nullptr;  // in the witness
  CUstream stream_ = nullptr;
  std::optional<Timeline> timeline_;
  std::optional<Kernels> kernels_;
  std::optional<CodecKernels> codec_;
  Residence residence_{cuda_};
  Identity identity_;
  std::ptrdiff_t max_pitch_ = 0;
  bool pins_in_place_ = false;
  bool shares_managed_memory_ = false;  // with the CPU, while kernels run

  std::mutex adoption_mutex_;
  std::array<std::uint64_t, 1024> adopted_{};  // ids, direct-mapped: forgetting one only repeats the work
  Fence adoptions_done_ = 0;                   // the last wait for the legacy stream
};

}  // namespace trimtab
