// A stand-in for GPUs that is stricter than the real ones: its addresses fault when the CPU touches them, its work is
// done late and at seeded moments, and any of it can be made to fail. Its IPC works within and between processes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <vector>

#include "memory/device.hpp"
#include "transport/segment.hpp"

namespace trimtab::simulation {

class SimulatedDevice;

// One process's view.
class SimulatedDriver final : public Driver {
 public:
  struct Options {
    int gpus = 1;
    bool peer_access = true;
    bool mps = false;
    unsigned seed = 1;
  };
  struct Faults {
    bool allocate_pinned = false;
    bool allocate_device = false;
    bool export_memory = false;
    bool open = false;
    bool work = false;
  };
  struct Counters {
    std::size_t allocations = 0;  // made so far
    std::size_t opens = 0;
    std::size_t mappings = 0;  // open now
    std::size_t copies = 0;
    std::size_t kernels = 0;
  };

  explicit SimulatedDriver(const Options& options);
  ~SimulatedDriver() override;

  Location locate(const void* address) override;
  bool is_alive(const Allocation& allocation) override;
  Device& start(int ordinal) override;

  // Like a cudaMemcpy that returns early: the data arrives only for work that is ordered behind it by Device::adopt.
  void write_late(std::byte* to, std::vector<std::byte> data);
  // Where the CPU can reach the memory behind an address, for tests to look.
  std::byte* backing(const std::byte* address, std::size_t bytes);

  Faults faults;
  Counters counters;

 private:
  friend class SimulatedDevice;

  struct Region {
    Location location;  // without a device for a mapping of another process's memory
    std::unique_ptr<Segment> segment;
    std::vector<std::function<void()>> late_writes;
  };

  std::byte* add_region(std::unique_ptr<Segment> segment, MemoryKind kind, Device* device);
  void remove_region(std::byte* base);
  Region* find_region(const void* address);

  Options options_;
  std::recursive_mutex mutex_;
  std::mt19937 random_;
  std::vector<std::unique_ptr<Device>> devices_;
  std::map<const void*, Region, std::less<>> regions_;
};

}  // namespace trimtab::simulation
