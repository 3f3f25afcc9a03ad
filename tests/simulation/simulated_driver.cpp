#include "tests/simulation/simulated_driver.hpp"

#include <sys/mman.h>

#include <bit>
#include <cstring>

#include "core/error.hpp"
#include "memory/host_copy.hpp"
#include "memory/host_fold.hpp"

namespace trimtab::simulation {

class SimulatedDevice final : public Device {
 public:
  SimulatedDevice(SimulatedDriver& driver, int gpu) : driver_{driver}, gpu_{gpu} {}

  [[nodiscard]] Identity identity() const override {
    return {.gpu = static_cast<std::uint64_t>(gpu_) + 1, .mps = driver_.options_.mps};
  }

  std::byte* allocate(MemoryKind kind, std::size_t bytes) override {
    const std::scoped_lock lock{driver_.mutex_};
    if (kind == MemoryKind::pinned ? driver_.faults.allocate_pinned : driver_.faults.allocate_device) return nullptr;
    return driver_.add_region(std::make_unique<Segment>(bytes), kind, this);
  }

  void release(MemoryKind /*kind*/, std::byte* memory) noexcept override { driver_.remove_region(memory); }

  bool adopt(const Allocation& allocation) override {
    const std::scoped_lock lock{driver_.mutex_};
    const auto writes = std::exchange(driver_.find_region(allocation.base)->late_writes, {});
    for (const auto& write : writes) enqueue(write);
    return !writes.empty();
  }

  void copy(const StridedCopy& copy) override {
    enqueue([this, copy] {
      ++driver_.counters.copies;
      for (std::ptrdiff_t row = 0; row < static_cast<std::ptrdiff_t>(copy.rows); ++row) {
        copy_bytes(driver_.backing(copy.to + row * copy.to_stride, copy.row_bytes),
                   driver_.backing(copy.from + row * copy.from_stride, copy.row_bytes), copy.row_bytes);
      }
    });
  }

  void exchange(const DeviceExchange& job) override {
    enqueue([this, job, sources = owned(job.sources), destinations = owned(job.destinations)] {
      ++driver_.counters.kernels;
      for (std::size_t s = 0; s < sources.size(); ++s) {
        for (std::size_t d = 0; d < destinations.size(); ++d) {
          copy_bytes(for_kernel(destinations[d] + s * job.destination_stride, job.bytes, 1),
                     for_kernel(sources[s] + d * job.source_stride, job.bytes, 1), job.bytes);
        }
      }
    });
  }

  void reduce(const DeviceReduction& job) override {
    enqueue([this, job, sources = owned(job.sources), destinations = owned(job.destinations)]() mutable {
      ++driver_.counters.kernels;
      const std::size_t alignment = scalar_bytes(job.arithmetic.scalar);
      for (const std::byte*& source : sources) source = for_kernel(source, job.bytes, alignment);
      std::vector<std::byte> result(job.bytes);
      host_fold(job.arithmetic)(sources, result.data(), job.bytes);
      for (std::byte* to : destinations) copy_bytes(for_kernel(to, job.bytes, alignment), result.data(), job.bytes);
    });
  }

  Fence fence() override {
    const std::scoped_lock lock{driver_.mutex_};
    return done_ + queue_.size();
  }

  bool reached(Fence fence) override {
    const std::scoped_lock lock{driver_.mutex_};
    if (driver_.faults.work) throw Error{Fault::environment, "the simulated GPU failed"};
    for (; done_ < fence && driver_.random_() % 4 != 0; ++done_) {
      queue_.front()();
      queue_.pop_front();
    }
    return done_ >= fence;
  }

  std::optional<IpcHandle> export_memory(const Allocation& allocation) override {
    const std::scoped_lock lock{driver_.mutex_};
    const SimulatedDriver::Region& region = *driver_.find_region(allocation.base);
    if (driver_.faults.export_memory || region.location.kind != MemoryKind::device) return {};
    const Handle content{region.segment->address(), gpu_};
    IpcHandle handle{};
    std::memcpy(handle.data(), &content, sizeof content);
    return handle;
  }

  std::byte* open(const IpcHandle& handle) override {
    const std::scoped_lock lock{driver_.mutex_};
    Handle content{};
    std::memcpy(static_cast<void*>(&content), handle.data(), sizeof content);
    if (driver_.faults.open || (content.gpu != gpu_ && !driver_.options_.peer_access)) return nullptr;
    ++driver_.counters.opens;
    ++driver_.counters.mappings;
    return driver_.add_region(std::make_unique<Segment>(content.address), MemoryKind::device, nullptr);
  }

  void close(std::byte* mapping) noexcept override {
    const std::scoped_lock lock{driver_.mutex_};
    --driver_.counters.mappings;
    driver_.remove_region(mapping);
  }

 private:
  struct Handle {
    Segment::Address address;
    int gpu;
  };

  template <typename Pointer>
  static std::vector<Pointer> owned(std::span<const Pointer> pointers) {
    ensure(pointers.size() <= max_device_operands, "a kernel has at most max_device_operands operands");
    return {pointers.begin(), pointers.end()};
  }

  void enqueue(std::function<void()> work) {
    const std::scoped_lock lock{driver_.mutex_};
    queue_.push_back(std::move(work));
  }

  std::byte* for_kernel(const std::byte* address, std::size_t bytes, std::size_t alignment) {
    ensure(driver_.find_region(address) != nullptr, "a kernel touches only memory that its process has mapped");
    ensure(reinterpret_cast<std::uintptr_t>(address) % alignment == 0, "a kernel's numbers are aligned");
    return driver_.backing(address, bytes);
  }

  SimulatedDriver& driver_;
  int gpu_;
  std::deque<std::function<void()>> queue_;
  Fence done_ = 0;
};

SimulatedDriver::SimulatedDriver(const Options& options) : options_{options}, random_{options.seed} {
  for (int gpu = 0; gpu < options.gpus; ++gpu) devices_.push_back(std::make_unique<SimulatedDevice>(*this, gpu));
}

SimulatedDriver::~SimulatedDriver() {
  while (!regions_.empty()) remove_region(regions_.begin()->second.location.allocation.base);
}

Device& SimulatedDriver::start(int ordinal) { return *devices_[ordinal % options_.gpus]; }

std::byte* SimulatedDriver::add_region(std::unique_ptr<Segment> segment, MemoryKind kind, Device* device) {
  const std::size_t bytes = segment->address().bytes;
  std::byte* base = segment->data();
  if (kind != MemoryKind::pinned) {
    base = static_cast<std::byte*>(::mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  }
  const std::uint64_t id = device != nullptr ? ++counters.allocations : 0;
  regions_[base] = {{kind, device, {base, bytes, id}}, std::move(segment)};
  return base;
}

void SimulatedDriver::remove_region(std::byte* base) {
  const std::scoped_lock lock{mutex_};
  const auto region = regions_.extract(base);
  ensure(!region.empty(), "only what was allocated or opened is released");
  const Location& location = region.mapped().location;
  if (location.kind != MemoryKind::pinned) ::munmap(base, location.allocation.bytes);
}

SimulatedDriver::Region* SimulatedDriver::find_region(const void* address) {
  const auto after = regions_.upper_bound(address);
  if (after == regions_.begin()) return nullptr;
  Region& region = std::prev(after)->second;
  const Allocation& allocation = region.location.allocation;
  return std::less<const void*>{}(address, allocation.base + allocation.bytes) ? &region : nullptr;
}

std::byte* SimulatedDriver::backing(const std::byte* address, std::size_t bytes) {
  const std::scoped_lock lock{mutex_};
  const Region* const region = find_region(address);
  if (region == nullptr) return const_cast<std::byte*>(address);
  const auto offset = static_cast<std::size_t>(address - region->location.allocation.base);
  ensure(offset + bytes <= region->location.allocation.bytes, "GPU work stays within an allocation");
  return region->segment->data() + offset;
}

Location SimulatedDriver::locate(const void* address) {
  const std::scoped_lock lock{mutex_};
  const Region* const region = find_region(address);
  return region != nullptr ? region->location : Location{};
}

bool SimulatedDriver::is_alive(const Allocation& allocation) {
  return locate(allocation.base).allocation.id == allocation.id;
}

void SimulatedDriver::write_late(std::byte* to, std::vector<std::byte> data) {
  const std::scoped_lock lock{mutex_};
  find_region(to)->late_writes.emplace_back(
      [this, to, data = std::move(data)] { copy_bytes(backing(to, data.size()), data.data(), data.size()); });
}

}  // namespace trimtab::simulation
