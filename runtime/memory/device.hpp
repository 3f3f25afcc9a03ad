// What trimtab needs from a GPU, free of any vendor's types.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "core/problem.hpp"
#include "core/task.hpp"
#include "memory/codec.hpp"
#include "memory/element.hpp"
#include "memory/transfer.hpp"

namespace trimtab {

// The most sources, and the most destinations, of one reduce or exchange.
inline constexpr std::size_t max_device_operands = 64;

struct Allocation {
  std::byte* base = nullptr;
  std::size_t bytes = 0;
  std::uint64_t id = 0;  // never reused within a process, though the address is
};

using IpcHandle = std::array<std::byte, 64>;

// `rows` runs of `row_bytes`, each side with its own distance between runs.
struct StridedCopy {
  std::byte* to = nullptr;
  const std::byte* from = nullptr;
  std::size_t row_bytes = 0;
  std::size_t rows = 1;
  std::ptrdiff_t to_stride = 0;
  std::ptrdiff_t from_stride = 0;
};

// For every source s and destination d, `bytes` move from sources[s] to destinations[d] + s * destination_stride,
// unless the two addresses are equal.
struct DeviceExchange {
  std::span<const std::byte* const> sources;
  std::span<std::byte* const> destinations;
  std::size_t bytes = 0;
  std::size_t destination_stride = 0;
};

// Every destination receives the sources folded from left to right. A destination may be one of the sources.
// Addresses are multiples of scalar_alignment.
struct DeviceReduction {
  std::span<const std::byte* const> sources;
  std::span<std::byte* const> destinations;
  std::size_t bytes = 0;
  Arithmetic arithmetic;
};

// One GPU context, with a private queue that runs in order and never waits for another process.
// Any thread may call it, whatever context is current there. Failures throw Fault::environment unless noted.
class Device {
 public:
  using Fence = std::uint64_t;

  struct Identity {
    std::uint64_t gpu = 0;  // from the UUID, so equal in all processes that use this GPU
    bool mps = false;
    bool has_kernels = true;  // without them, only copies work
  };

  virtual ~Device() = default;

  [[nodiscard]] virtual Identity identity() const = 0;

  // Pinned, managed or device memory; null when there is none left.
  virtual std::byte* allocate(MemoryKind kind, std::size_t bytes) = 0;
  virtual void release(MemoryKind kind, std::byte* memory) noexcept = 0;

  // Pins existing host memory, for copies and kernels at the same address. Cheap and true if it is pinned already, and
  // false if that is refused. One unpin undoes it, however often it was asked for.
  virtual bool pin(std::byte* memory, std::size_t bytes) = 0;
  virtual void unpin(std::byte* memory) noexcept = 0;

  // Of managed memory: whether most of it seems to be on the host, and the CPU may touch it while kernels run.
  virtual bool resides_on_host(const std::byte* memory, std::size_t bytes) = 0;
  // Queues a move of managed pages to the host or to this GPU. It is a hint, and never throws.
  virtual void prefetch(const std::byte* memory, std::size_t bytes, bool to_host) = 0;

  // Orders later work behind the application's copies and fills of `allocation` that returned before they were done.
  // Returns whether the queue may still be waiting for any.
  virtual bool adopt(const Allocation& allocation) = 0;

  // Queued work. `copy` takes memory of any kind; the kernels of the others take any but pageable host memory.
  virtual void copy(const StridedCopy& copy) = 0;
  virtual void exchange(const DeviceExchange& exchange) = 0;
  virtual void reduce(const DeviceReduction& reduction) = 0;
  // They run at once, 256 dense ones to a launch, so none may write what another reads or writes.
  virtual void transfer(std::span<const Transfer> transfers) = 0;
  virtual void encode(const Encoding& encoding) = 0;
  virtual void decode(const Decoding& decoding) = 0;

  // A fence is reached when all work queued before it is done. Fences never decrease, and 0 is always reached.
  virtual Fence fence() = 0;
  // The same, for a GPU that has more to do: it may show a little later, but holds up no other work.
  virtual Fence light_fence() { return fence(); }
  virtual bool reached(Fence fence) = 0;

  // None for memory that cannot be exported.
  virtual std::optional<IpcHandle> export_memory(const Allocation& allocation) = 0;
  // The base of another process's allocation as mapped here; null when that is refused.
  virtual std::byte* open(const IpcHandle& handle) = 0;
  virtual void close(std::byte* mapping) noexcept = 0;
};

// Awaits all work queued so far.
inline auto finished(Device& device) {
  return Until{[&device, fence = device.fence()] { return device.reached(fence); }};
}

// A datatype with absolute addresses may span allocations, of which one GPU's kernels reach either all or not all.
enum class Spread : std::uint8_t { one_allocation, within_reach, beyond_reach };

struct Location {
  MemoryKind kind = MemoryKind::host;
  Device* device = nullptr;  // null for host memory; lives as long as its driver
  Allocation allocation;
  Spread spread = Spread::one_allocation;
};

// The GPUs of one process.
class Driver {
 public:
  virtual ~Driver() = default;

  // Never initialises the GPU library: until the application has, everything is host memory. Throws
  // Fault::environment if the library is running and does not say.
  virtual Location locate(const void* address) = 0;

  // False only while all memory is host memory, because the application has not initialised the GPU library. Asking
  // costs less than locating one address.
  virtual bool may_have_started() { return true; }

  // Whether the allocation is still there.
  virtual bool is_alive(const Allocation& allocation) = 0;

  // The GPU that the calling thread works on; null if it has none yet. Never initialises the GPU library.
  virtual Device* current() { return nullptr; }

  // For programs that own their process, such as the benchmark: initialises the GPU library and returns GPU
  // `ordinal` modulo their number. Throws Fault::environment when there is none.
  virtual Device& start(int ordinal) = 0;
};

// Null when this build has no GPU support, or the process can see no GPU or no driver.
std::unique_ptr<Driver> load_driver();

}  // namespace trimtab
