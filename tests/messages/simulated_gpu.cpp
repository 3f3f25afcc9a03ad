// Turns the library's objects into libtrimtab_simulated.so, whose GPU the program can use too.
#include <atomic>
#include <cstring>
#include <fstream>
#include <map>
#include <utility>

#include "core/error.hpp"
#include "tests/messages/gpu.hpp"
#include "tests/preload/scenario.hpp"
#include "tests/simulation/simulated_streams.hpp"

namespace scenario {
namespace {

using trimtab::MemoryKind;
using trimtab::simulation::SimulatedDriver;

// It has one allocator of device memory; the fault "export" stands for the others.
class SimulatedGpu final : public Gpu {
 public:
  std::byte* allocate(Kind kind, std::size_t bytes) override {
    ++held;
    std::byte* memory = nullptr;
    for_the_program([&] { memory = device().allocate(memory_kind(kind), bytes); });
    return memory;
  }
  void release(Kind kind, std::byte* memory) override {
    --held;
    device().release(memory_kind(kind), memory);
  }
  // Memory takes no room until it is touched.
  std::size_t free_bytes() override { return std::size_t{16} << 30U; }
  void pin(std::byte* memory, std::size_t bytes) override {
    for_the_program([&] { REQUIRE(device().pin(memory, bytes)); });
  }
  void unpin(std::byte* memory) override { device().unpin(memory); }

  void write(std::byte* to, const std::byte* from, std::size_t bytes) override {
    std::memcpy(driver->backing(to, bytes), from, bytes);
  }
  void read(std::byte* to, const std::byte* from, std::size_t bytes) override {
    std::memcpy(to, driver->backing(from, bytes), bytes);
  }
  void write_unawaited(std::byte* to, const std::byte* from, std::size_t bytes) override {
    driver->write_late(to, {from, from + bytes});
  }
  void await_writes(std::byte* memory) override {
    device().adopt(driver->locate(memory).allocation);
    for (const auto fence = device().fence(); !device().reached(fence);) continue;
  }

  void move_pages(std::byte* managed, std::size_t bytes, bool to_host) override {
    driver->place_pages(managed, bytes, to_host);
  }
  void keep_busy() override {}  // its work is always late

  std::optional<Counts> counts() override {
    std::size_t mapped_bytes = 0;
    std::ifstream maps{"/proc/self/maps"};
    for (std::string line; std::getline(maps, line);) {
      if (line.find("/memfd:trimtab") == std::string::npos) continue;
      mapped_bytes += std::stoull(line.substr(line.find('-') + 1), nullptr, 16) - std::stoull(line, nullptr, 16);
    }
    const SimulatedDriver::Counters& all = driver->counters;
    return Counts{all.copies + all.kernels, mapped_bytes,          all.starts,
                  all.pinned.most_bytes,    all.device.most_bytes, all.pins_over_budget};
  }

  bool inject(std::string_view fault) override {
    SimulatedDriver::Faults& faults = driver->faults;
    if (fault == "pinned_budget") {
      faults.pinned_budget_bytes = small_pinned_budget_bytes;
      return true;
    }
    const std::map<std::string_view, bool*> flags{{"pinned", &faults.allocate_pinned},
                                                  {"device", &faults.allocate_device},
                                                  {"pin", &faults.pin},
                                                  {"export", &faults.export_memory},
                                                  {"open", &faults.open},
                                                  {"next_wait", &faults.next_wait},
                                                  {"work", &faults.work}};
    if (!flags.contains(fault)) return false;
    has_faults_ = *flags.at(fault) = true;
    return true;
  }

  SimulatedDriver* driver = nullptr;  // the library's, from MPI_Init to MPI_Finalize
  std::atomic<std::size_t> held = 0;  // the program's allocations

 private:
  static MemoryKind memory_kind(Kind kind) {
    if (kind == Kind::pinned) return MemoryKind::pinned;
    return kind == Kind::managed ? MemoryKind::managed : MemoryKind::device;
  }

  template <typename Request>
  void for_the_program(const Request& request) {
    trimtab::simulation::is_the_programs_request = true;
    const SimulatedDriver::Faults faults = has_faults_ ? std::exchange(driver->faults, {}) : SimulatedDriver::Faults{};
    request();
    if (has_faults_) driver->faults = faults;
    trimtab::simulation::is_the_programs_request = false;
  }

  [[nodiscard]] trimtab::Device& device() const {
    trimtab::ensure(driver != nullptr, "the simulated GPU is used only while the library runs");
    return driver->start(0);
  }

  bool has_faults_ = false;  // lifting them for a moment is safe only in a job without threads
} the_gpu;

// As on a node without one.
bool lacks_gpu() {
  const char* const chosen = std::getenv("RANK_WITHOUT_GPU");
  return chosen != nullptr && launched_as(chosen);
}

}  // namespace
}  // namespace scenario

extern "C" [[gnu::visibility("default")]] scenario::Gpu* simulated_gpu() {
  return scenario::lacks_gpu() ? nullptr : &scenario::the_gpu;
}
extern "C" [[gnu::visibility("default")]] trimtab::Driver* simulated_driver() { return scenario::the_gpu.driver; }
extern "C" [[gnu::visibility("default")]] trimtab::simulation::SimulatedProgramStreams* simulated_streams() {
  return &scenario::the_gpu.driver->streams();
}

std::unique_ptr<trimtab::Driver> trimtab::load_driver() {
  if (scenario::lacks_gpu()) return nullptr;
  auto driver = std::make_unique<simulation::SimulatedDriver>(simulation::SimulatedDriver::Options{});
  scenario::the_gpu.driver = driver.get();
  driver->at_end = [](std::size_t regions) {
    if (regions > scenario::the_gpu.held)
      fmt::print(stderr, "LEAKED {} of the GPU's blocks\n", regions - scenario::the_gpu.held);
  };
  return driver;
}
