// A stand-in for GPUs that is stricter than the real ones: its addresses fault when the CPU touches them, its work is
// done late and at seeded moments, and any of it can be made to fail. Its IPC works within and between processes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <vector>

#include "memory/device.hpp"
#include "transport/segment.hpp"

namespace trimtab::simulation {

class SimulatedDevice;
class SimulatedStreams;

// Set on the thread that runs the host callbacks of streams.
inline thread_local constinit bool is_in_callback = false;
void require_no_callback();
// Set while a program that shares the driver with the library takes memory, which is then outside its usage and budget.
inline thread_local constinit bool is_the_programs_request = false;
// A fault point.
void refuse_a_launch_on_request();

// One process's view.
class SimulatedDriver final : public Driver {
 public:
  struct Options {
    int gpus = 1;
    bool peer_access = true;
    bool mps = false;
    unsigned seed = 1;
    bool kernels = true;
    bool concurrent_managed_access = true;
  };
  struct Faults {
    bool allocate_pinned = false;
    bool allocate_device = false;
    bool export_memory = false;
    bool open = false;
    bool work = false;
    bool pin = false;
    bool lose_work = false;                                                     // silently
    bool next_wait = false;                                                     // of a stream, once
    std::size_t pinned_budget_bytes = std::numeric_limits<std::size_t>::max();  // allocated or pinned in place
  };
  struct Usage {
    std::size_t bytes = 0;
    std::size_t most_bytes = 0;
  };
  struct Counters {
    std::size_t allocations = 0;  // made so far
    std::size_t opens = 0;
    std::size_t mappings = 0;  // open now
    std::size_t copies = 0;
    std::size_t kernels = 0;  // launches
    std::size_t pins = 0;     // held now
    std::size_t prefetches = 0;
    std::size_t faulted_pages = 0;  // of managed memory, that a kernel had to fetch from the host
    std::size_t starts = 0;
    std::size_t pins_over_budget = 0;
    Usage pinned;
    Usage device;  // without mappings
  };

  explicit SimulatedDriver(const Options& options);
  ~SimulatedDriver() override;

  Location locate(const void* address) override;
  bool is_alive(const Allocation& allocation) override;
  Device* current() override;
  Device& start(int ordinal) override;

  // Like a cudaMemcpy that returns early: the data arrives only for work that is ordered behind it by Device::adopt.
  void write_late(std::byte* to, std::vector<std::byte> data);
  // Where the CPU can reach the memory behind an address, for tests to look.
  std::byte* backing(const std::byte* address, std::size_t bytes);
  // Moves managed pages at once. They start on the GPU, kernels fetch them there, and copies leave them where they are.
  // The CPU may touch a managed allocation from the time that a page of it has been on the host.
  void place_pages(const std::byte* address, std::size_t bytes, bool on_host);

  // They are all on the first GPU.
  SimulatedStreams& streams();

  Faults faults;
  Counters counters;
  // Is told how many allocations, mappings and pins outlive the driver.
  std::function<void(std::size_t)> at_end;

 private:
  friend class SimulatedDevice;

  struct Region {
    Location location;                 // without a device for a mapping of another process's memory
    std::unique_ptr<Segment> segment;  // null for pinned memory
    std::vector<std::function<void()>> late_writes;
    std::vector<bool> page_is_on_host;  // empty until a page has been
    bool is_borrowed = false;           // by Device::pin
    Usage* usage = nullptr;             // that it counts in

    [[nodiscard]] std::byte* backing() const { return segment ? segment->data() : location.allocation.base; }
    // The numbers of the first page of a range, and of the one after its last.
    [[nodiscard]] std::pair<std::size_t, std::size_t> pages(const std::byte* address, std::size_t bytes) const;
  };

  // Every call of the driver takes it.
  struct Mutex : std::recursive_mutex {
    void lock() {
      require_no_callback();
      std::recursive_mutex::lock();
    }
  };

  bool may_pin(std::size_t bytes);
  Region& add_region(const Allocation& place, MemoryKind kind, Device* device);
  std::byte* map_region(std::unique_ptr<Segment> segment, MemoryKind kind, Device* device);
  void remove_region(std::byte* base);
  Region* find_region(const void* address);

  Options options_;
  Mutex mutex_;
  std::mt19937 random_;
  std::vector<std::unique_ptr<Device>> devices_;
  std::map<const void*, Region, std::less<>> regions_;
  std::shared_ptr<SimulatedStreams> streams_;
};

}  // namespace trimtab::simulation
