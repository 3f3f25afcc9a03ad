#include "tests/simulation/simulated_driver.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/error.hpp"
#include "memory/copy_batch.hpp"
#include "memory/host_copy.hpp"
#include "memory/host_fold.hpp"
#include "memory/transfer_batch.hpp"
#include "tests/faults/fault_point.hpp"

namespace trimtab::simulation {

constexpr std::size_t simulated_page_bytes = 4096;

class SimulatedDevice final : public Device {
 public:
  SimulatedDevice(SimulatedDriver& driver, int gpu) : driver_{driver}, gpu_{gpu} {}

  [[nodiscard]] Identity identity() const override {
    return {.gpu = static_cast<std::uint64_t>(gpu_) + 1,
            .mps = driver_.options_.mps,
            .has_kernels = driver_.options_.kernels};
  }

  std::byte* allocate(MemoryKind kind, std::size_t bytes) override {
    const std::scoped_lock lock{driver_.mutex_};
    if (kind == MemoryKind::pinned ? driver_.faults.allocate_pinned : driver_.faults.allocate_device) return nullptr;
    if (scenario::is_refused("gpu_memory")) return nullptr;
    if (kind != MemoryKind::pinned) return driver_.map_region(std::make_unique<Segment>(bytes), kind, this);
    if (!driver_.may_pin(bytes)) return nullptr;
    void* const memory = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return nullptr;
    return driver_.add_region({static_cast<std::byte*>(memory), bytes, ++driver_.counters.allocations}, kind, this)
        .backing();
  }

  void release(MemoryKind /*kind*/, std::byte* memory) noexcept override { driver_.remove_region(memory); }

  bool pin(std::byte* memory, std::size_t bytes) override {
    const std::scoped_lock lock{driver_.mutex_};
    if (bytes == 0) return true;
    if (const SimulatedDriver::Region* const region = driver_.find_region(memory)) {
      return region->location.kind == MemoryKind::pinned && region == driver_.find_region(memory + bytes - 1);
    }
    const bool overlaps = driver_.regions_.lower_bound(memory) != driver_.regions_.lower_bound(memory + bytes);
    if (driver_.faults.pin || overlaps || scenario::is_refused("gpu_pin") || !driver_.may_pin(bytes)) return false;
    driver_.add_region({memory, bytes, ++driver_.counters.allocations}, MemoryKind::pinned, this).is_borrowed = true;
    ++driver_.counters.pins;
    return true;
  }

  void unpin(std::byte* memory) noexcept override {
    const std::scoped_lock lock{driver_.mutex_};
    const auto region = driver_.regions_.find(memory);
    if (region == driver_.regions_.end() || !region->second.is_borrowed) return;
    --driver_.counters.pins;
    driver_.remove_region(memory);
  }

  bool resides_on_host(const std::byte* memory, std::size_t bytes) override {
    const std::scoped_lock lock{driver_.mutex_};
    const SimulatedDriver::Region* const region = driver_.find_region(memory);
    if (region == nullptr || region->page_is_on_host.empty() || bytes == 0) return false;
    const auto [first, end] = region->pages(memory, bytes);
    std::size_t on_host = 0;
    for (std::size_t page = first; page < end; ++page) on_host += region->page_is_on_host[page] ? 1 : 0;
    return driver_.options_.concurrent_managed_access && 2 * on_host > end - first;
  }

  void prefetch(const std::byte* memory, std::size_t bytes, bool to_host) override {
    if (!driver_.options_.concurrent_managed_access || bytes == 0) return;
    const std::scoped_lock lock{driver_.mutex_};
    queue_.emplace_back([this, memory, bytes, to_host, allocation = driver_.locate(memory).allocation] {
      ++driver_.counters.prefetches;
      if (driver_.is_alive(allocation) && driver_.locate(memory).kind == MemoryKind::managed) {
        driver_.place_pages(memory, bytes, to_host);
      }
    });
  }

  bool adopt(const Allocation& allocation) override {
    const std::scoped_lock lock{driver_.mutex_};
    const auto writes = std::exchange(driver_.find_region(allocation.base)->late_writes, {});
    for (const auto& write : writes) enqueue(write);
    if (!writes.empty()) adoptions_done_ = fence();
    return done_ < adoptions_done_;
  }

  void copy(const StridedCopy& copy) override {
    enqueue([this, copy, target = driver_.locate(copy.to)] {
      ++driver_.counters.copies;
      // Freeing real device memory waits for the copies into it.
      if (target.kind == MemoryKind::device && !driver_.is_alive(target.allocation)) return;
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
        for (std::byte* const destination : destinations) {
          copy_bytes(for_kernel(destination + s * job.destination_stride, job.bytes, 1),
                     for_kernel(sources[s], job.bytes, 1), job.bytes);
        }
      }
    });
  }

  void reduce(const DeviceReduction& job) override {
    enqueue([this, job, sources = owned(job.sources), destinations = owned(job.destinations)]() mutable {
      ++driver_.counters.kernels;
      const std::size_t alignment = scalar_alignment(job.arithmetic.scalar);
      for (const std::byte*& source : sources) source = for_kernel(source, job.bytes, alignment);
      std::vector<std::byte> result(job.bytes);
      host_fold(job.arithmetic)(sources, result.data(), job.bytes);
      for (std::byte* to : destinations) copy_bytes(for_kernel(to, job.bytes, alignment), result.data(), job.bytes);
    });
  }

  void transfer(std::span<const Transfer> transfers) override {
    if (!driver_.options_.kernels) throw Error{Fault::environment, "the simulated GPU has no kernels"};
    const std::scoped_lock lock{driver_.mutex_};
    const bool as_copies = suits_copy_batch(transfers.data(), transfers.size());
    while (!transfers.empty()) {
      if (as_copies) {
        LargeCopyBatch batch{};
        transfers = transfers.subspan(batch.fill(transfers.data(), transfers.size()));
        if (batch.count > 0) enqueue([this, batch] { run_copies(batch); });
      } else {
        LargeBatch batch{};
        transfers = transfers.subspan(fill_batch(batch, transfers.data(), transfers.size(), transfer_grid));
        if (batch.transfer_count > 0) enqueue([this, batch]() mutable { run_batch(batch); });
      }
    }
  }

  void encode(const Encoding& job) override {
    if (!driver_.options_.kernels) throw Error{Fault::environment, "the simulated GPU has no kernels"};
    enqueue([this, job] {
      ++driver_.counters.kernels;
      *word_for_kernel(job.encoded_bytes) =
          encode_on_host(for_kernel(job.plain, job.bytes, codec_alignment), job.bytes, job.word_bytes,
                         for_kernel(job.encoded, encoded_bound(job.bytes), codec_alignment));
    });
  }

  void decode(const Decoding& job) override {
    if (!driver_.options_.kernels) throw Error{Fault::environment, "the simulated GPU has no kernels"};
    enqueue([this, job] {
      ++driver_.counters.kernels;
      try {
        decode_on_host(for_kernel(job.encoded, job.encoded_bytes, codec_alignment), job.encoded_bytes, job.word_bytes,
                       for_kernel(job.plain, job.bytes, codec_alignment), job.bytes);
      } catch (const Error&) {
        if (job.damaged != nullptr) *word_for_kernel(job.damaged) = 1;
      }
    });
  }

  Fence fence() override {
    const std::scoped_lock lock{driver_.mutex_};
    return done_ + queue_.size();
  }

  bool reached(Fence fence) override {
    const std::scoped_lock lock{driver_.mutex_};
    driver_.faults.work |= scenario::is_refused("gpu_work");  // as on a real one, for good
    if (driver_.faults.work) throw Error{Fault::environment, "the simulated GPU failed"};
    for (; done_ < fence && driver_.random_() % 4 != 0; ++done_) {
      if (!driver_.faults.lose_work) queue_.front()();
      queue_.pop_front();
    }
    return done_ >= fence;
  }

  std::optional<IpcHandle> export_memory(const Allocation& allocation) override {
    const std::scoped_lock lock{driver_.mutex_};
    const SimulatedDriver::Region& region = *driver_.find_region(allocation.base);
    if (driver_.faults.export_memory || region.location.kind != MemoryKind::device) return {};
    if (scenario::is_refused("gpu_export")) return {};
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
    if (scenario::is_refused("gpu_open")) return nullptr;
    ++driver_.counters.opens;
    ++driver_.counters.mappings;
    return driver_.map_region(std::make_unique<Segment>(content.address), MemoryKind::device, nullptr);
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

  // Small, since each thread here strides through all of a transfer before the next one starts.
  static constexpr BatchGrid transfer_grid{.threads = 2, .most_blocks = 2};

  // Checks every access as the hardware would.
  class KernelMemory {
   public:
    explicit KernelMemory(SimulatedDevice& device) : device_{device} {}

    template <typename Word>
    Word load(const std::byte* address) {
      Word word;
      std::memcpy(&word, reach(read_, address, sizeof word), sizeof word);
      return word;
    }
    template <typename Word>
    void store(std::byte* address, Word word) {
      std::memcpy(reach(written_, address, sizeof word), &word, sizeof word);
    }

   private:
    // What an allocation has of one page.
    struct Window {
      std::uintptr_t begin = 0;
      std::uintptr_t end = 0;
      std::byte* backing = nullptr;
    };
    using Windows = std::array<Window, 2>;  // a tile may lie across two pages

    std::byte* reach(Windows& windows, const std::byte* address, std::size_t bytes) {
      const auto at = reinterpret_cast<std::uintptr_t>(address);
      Window& window = windows[at / simulated_page_bytes % windows.size()];
      if (at % bytes != 0 || at < window.begin || at + bytes > window.end) {
        std::byte* const backing = device_.for_kernel(address, bytes, bytes);
        const Allocation allocation = device_.driver_.locate(address).allocation;
        const auto base = reinterpret_cast<std::uintptr_t>(allocation.base);
        const std::uintptr_t begin = std::max(at - at % simulated_page_bytes, base);
        window = {begin, std::min(round_up(at + 1, simulated_page_bytes), base + allocation.bytes),
                  backing - (at - begin)};
      }
      return window.backing + (at - window.begin);
    }

    SimulatedDevice& device_;
    Windows read_;
    Windows written_;
  };

  void run_copies(const LargeCopyBatch& batch) {
    ++driver_.counters.kernels;
    KernelMemory memory{*this};
    // The lanes run one after another, so in a large batch several tiles a warp would mean a look-up for each word.
    const unsigned warps = batch.tiles > 64 ? batch.tiles : (batch.tiles + 2) / 3;
    // Backwards, as in run_batch.
    for (unsigned warp = warps; warp-- > 0;) {
      for (unsigned lane = 0; lane < tile_lanes; ++lane) run_copy_thread(batch, {warp, warps, lane}, memory);
    }
  }

  void run_batch(LargeBatch& batch) {
    ++driver_.counters.kernels;
    for (Pattern& pattern : std::span{batch.patterns, batch.pattern_count}) {
      if (pattern.table_bytes() == 0) continue;
      const auto* const table = reinterpret_cast<const std::byte*>(pattern.table);
      pattern.table =
          reinterpret_cast<const PatternRun*>(for_kernel(table, pattern.table_bytes(), alignof(PatternRun)));
    }
    KernelMemory memory{*this};
    // Backwards, so that nobody comes to rely on the order of fused transfers.
    for (unsigned block = batch.blocks(); block-- > 0;) {
      for (unsigned thread = 0; thread < transfer_grid.threads; ++thread) {
        run_batch_thread(batch, {block, thread, transfer_grid.threads}, memory);
      }
    }
  }

  template <typename Pointer>
  static std::vector<Pointer> owned(std::span<const Pointer> pointers) {
    ensure(pointers.size() <= max_device_operands, "a kernel has at most max_device_operands operands");
    return {pointers.begin(), pointers.end()};
  }

  void enqueue(std::function<void()> work) {
    refuse_a_launch_on_request();
    const std::scoped_lock lock{driver_.mutex_};
    queue_.push_back(std::move(work));
  }

  std::byte* for_kernel(const std::byte* address, std::size_t bytes, std::size_t alignment) {
    SimulatedDriver::Region* const region = driver_.find_region(address);
    ensure(region != nullptr, "a kernel touches only memory that its process has mapped, and none that is pageable");
    ensure(reinterpret_cast<std::uintptr_t>(address) % alignment == 0, "a kernel's numbers are aligned");
    if (!region->page_is_on_host.empty()) {
      for (auto [page, end] = region->pages(address, bytes); page < end; ++page) {
        driver_.counters.faulted_pages += region->page_is_on_host[page] ? 1 : 0;
        region->page_is_on_host[page] = false;
      }
    }
    return driver_.backing(address, bytes);
  }

  std::uint64_t* word_for_kernel(std::uint64_t* word) {
    return reinterpret_cast<std::uint64_t*>(for_kernel(reinterpret_cast<std::byte*>(word), sizeof *word, sizeof *word));
  }

  SimulatedDriver& driver_;
  int gpu_;
  std::deque<std::function<void()>> queue_;
  Fence done_ = 0;
  Fence adoptions_done_ = 0;
};

void refuse_a_launch_on_request() {
  if (scenario::is_refused("gpu_launch")) throw Error{Fault::environment, "the simulated GPU refused a launch"};
}

void require_no_callback() { ensure(!is_in_callback, "a host callback does not call the GPU's driver"); }

SimulatedDriver::SimulatedDriver(const Options& options) : options_{options}, random_{options.seed} {
  for (int gpu = 0; gpu < options.gpus; ++gpu) devices_.push_back(std::make_unique<SimulatedDevice>(*this, gpu));
}

SimulatedDriver::~SimulatedDriver() {
  streams_.reset();
  if (at_end) at_end(regions_.size());
  while (!regions_.empty()) remove_region(regions_.begin()->second.location.allocation.base);
}

Device* SimulatedDriver::current() {
  const std::scoped_lock lock{mutex_};
  return counters.starts > 0 ? devices_.front().get() : nullptr;
}

Device& SimulatedDriver::start(int ordinal) {
  const std::scoped_lock lock{mutex_};
  ++counters.starts;
  return *devices_[ordinal % options_.gpus];
}

bool SimulatedDriver::may_pin(std::size_t bytes) {
  if (is_the_programs_request || counters.pinned.bytes + bytes <= faults.pinned_budget_bytes) return true;
  ++counters.pins_over_budget;
  return false;
}

SimulatedDriver::Region& SimulatedDriver::add_region(const Allocation& place, MemoryKind kind, Device* device) {
  Region& region = regions_[place.base] = {{kind, device, place}};
  if (device == nullptr || is_the_programs_request) return region;
  Usage& usage = *(region.usage = kind == MemoryKind::pinned ? &counters.pinned : &counters.device);
  usage.bytes += place.bytes;
  usage.most_bytes = std::max(usage.most_bytes, usage.bytes);
  return region;
}

std::byte* SimulatedDriver::map_region(std::unique_ptr<Segment> segment, MemoryKind kind, Device* device) {
  const Segment::Address address = segment->address();
  void* const view = kind == MemoryKind::managed
                         ? ::mmap(nullptr, address.bytes, PROT_NONE, MAP_SHARED, address.descriptor, 0)
                         : ::mmap(nullptr, address.bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  auto* const base = static_cast<std::byte*>(view);
  add_region({base, address.bytes, device != nullptr ? ++counters.allocations : 0}, kind, device).segment =
      std::move(segment);
  return base;
}

void SimulatedDriver::remove_region(std::byte* base) {
  const std::scoped_lock lock{mutex_};
  const auto region = regions_.extract(base);
  ensure(!region.empty(), "only what was allocated or opened is released");
  if (Usage* const usage = region.mapped().usage) usage->bytes -= region.mapped().location.allocation.bytes;
  if (!region.mapped().is_borrowed) ::munmap(base, region.mapped().location.allocation.bytes);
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
  return region->backing() + offset;
}

std::pair<std::size_t, std::size_t> SimulatedDriver::Region::pages(const std::byte* address, std::size_t bytes) const {
  const auto offset = static_cast<std::size_t>(address - location.allocation.base);
  ensure(offset + bytes <= location.allocation.bytes, "a range of managed memory stays within an allocation");
  return {offset / simulated_page_bytes, divide_up(offset + bytes, simulated_page_bytes)};
}

void SimulatedDriver::place_pages(const std::byte* address, std::size_t bytes, bool on_host) {
  const std::scoped_lock lock{mutex_};
  Region* const region = find_region(address);
  ensure(region != nullptr && region->location.kind == MemoryKind::managed, "only managed pages move");
  const Allocation& allocation = region->location.allocation;
  if (region->page_is_on_host.empty()) {
    if (!on_host) return;
    region->page_is_on_host.resize(divide_up(allocation.bytes, simulated_page_bytes));
    ::mprotect(allocation.base, allocation.bytes, PROT_READ | PROT_WRITE);
  }
  for (auto [page, end] = region->pages(address, bytes); page < end; ++page) region->page_is_on_host[page] = on_host;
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
