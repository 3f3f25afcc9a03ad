// trimtab's work on the simulated streams. Its kernels run the code of the real ones, and every access is checked.
#include <atomic>
#include <cstring>
#include <utility>

#include "core/error.hpp"
#include "memory/host_fold.hpp"
#include "memory/stream_driver.hpp"
#include "tests/simulation/simulated_streams.hpp"

namespace trimtab {
namespace simulation {
namespace {

// What one run of a kernel sees.
class StepMemory {
 public:
  explicit StepMemory(SimulatedDriver& driver) : driver_{driver} {}

  template <typename Word>
  Word load(const std::byte* address) {
    Word word;
    std::memcpy(&word, reach(read_, address, sizeof word, sizeof word), sizeof word);
    return word;
  }
  template <typename Word>
  void store(std::byte* address, Word word) {
    std::memcpy(reach(written_, address, sizeof word, sizeof word), &word, sizeof word);
  }
  template <typename Value>
  Value* at(Value* address, std::size_t bytes = sizeof(Value), std::size_t alignment = alignof(Value)) {
    return reinterpret_cast<Value*>(reach(read_, reinterpret_cast<const std::byte*>(address), bytes, alignment));
  }

 private:
  struct Known {
    Allocation allocation;
    std::byte* backing = nullptr;
  };

  std::byte* reach(Known& known, const std::byte* address, std::size_t bytes, std::size_t alignment) {
    const auto at = reinterpret_cast<std::uintptr_t>(address);
    const auto offset = [&] { return at - reinterpret_cast<std::uintptr_t>(known.allocation.base); };
    if (offset() >= known.allocation.bytes) {
      known.allocation = driver_.locate(address).allocation;
      ensure(known.allocation.base != nullptr,
             "a stream touches only memory that is mapped, and none that is pageable");
      known.backing = driver_.backing(known.allocation.base, 0);
    }
    ensure(offset() + bytes <= known.allocation.bytes, "a stream's work stays within an allocation");
    ensure(at % alignment == 0, "a kernel's numbers are aligned");
    return known.backing + offset();
  }

  SimulatedDriver& driver_;
  Known read_;
  Known written_;
};

// One launch of stream_kernels.cu's step.
struct SimulatedStep {
  static constexpr BatchGrid grid{.threads = 2, .most_blocks = 2};

  // Takes what fits off `left`, and signals if that is all.
  SimulatedStep(SimulatedDriver& owner, const StreamKernel& kernel, std::span<const Transfer>& left)
      : driver{&owner}, headed{kernel.headed} {
    left = left.subspan(fill_batch(*batch, left.data(), left.size(), grid));
    if (left.empty()) signal = kernel.signal;
  }

  void operator()() const {
    StepMemory memory{*driver};
    if (batch->transfer_count > 0) transfer(*batch, memory);
    if (signal.note == 0) return;
    ensure(*memory.at(signal.finished_blocks) == 0, "a kernel's count of blocks starts at zero");
    if (signal.gate != nullptr) std::atomic_ref{*memory.at(signal.gate)}.store(gate_closed, std::memory_order_relaxed);
    const std::uint32_t ticket = (*memory.at(signal.tickets))++;
    const std::atomic_ref place{*memory.at(signal.ring + ticket % stream_ring_notes)};
    ensure(place.exchange(signal.note, std::memory_order_release) == 0, "no note is overwritten before it is read");
  }

  void transfer(LargeBatch own, StepMemory& memory) const {
    for (Pattern& pattern : std::span{own.patterns, own.pattern_count}) {
      if (pattern.table_bytes() > 0) pattern.table = memory.at(pattern.table, pattern.table_bytes());
    }
    // Backwards, so that nobody comes to rely on the order of fused transfers.
    for (unsigned block = own.blocks(); block-- > 0;) {
      const StandInHeader header = header_of_block(own, block, headed, memory);
      for (unsigned thread = 0; thread < grid.threads; ++thread) {
        run_stream_thread(own, {block, thread, grid.threads}, headed, header, memory);
      }
    }
  }

  SimulatedDriver* driver;
  std::shared_ptr<LargeBatch> batch = std::make_shared<LargeBatch>();
  Headed headed;
  StreamSignal signal;
};

class SimulatedUserStream final : public UserStream {
 public:
  SimulatedUserStream(SimulatedDriver& driver, void* handle)
      : driver_{driver}, streams_{driver.streams()}, device_{driver.start(0)}, handle_{handle} {}

  [[nodiscard]] Device& device() const override { return device_; }
  [[nodiscard]] void* handle() const override { return handle_; }
  [[nodiscard]] bool is_per_thread() const override { return streams_.is_per_thread(handle_); }

  std::optional<Capture> capture() override {
    const std::optional<SimulatedStreams::Capturing> state = streams_.capture_of(handle_);
    if (!state) return {};
    if (state->is_spoilt) throw Error{Fault::environment, "an earlier call has spoilt the stream's capture; end it"};
    return Capture{state->id, state->last};
  }
  void tie(std::shared_ptr<void> token) override { streams_.tie(handle_, std::move(token)); }

  void launch(const StreamKernel& kernel) override {
    refuse_a_launch_on_request();
    std::span<const Transfer> left = kernel.transfers;
    for (bool is_first = true; is_first || !left.empty(); is_first = false) {
      streams_.launch_kernel(handle_, SimulatedStep{driver_, kernel, left});
    }
  }

  bool amend(Node node, const StreamKernel& kernel) override {
    ensure(streams_.capture_of(handle_).has_value(), "a node is amended only during its capture");
    std::function<void()>& run = static_cast<StreamOperation*>(const_cast<void*>(node))->run;
    ensure(run.target<SimulatedStep>() != nullptr, "only a step's kernel is amended");
    std::span<const Transfer> left = kernel.transfers;
    const SimulatedStep step{driver_, kernel, left};
    if (left.empty()) run = step;
    return left.empty();
  }

  void await(const std::uint32_t* gate, bool /*by_kernel*/) override {
    if (bool& is_refused = driver_.faults.next_wait; is_refused) {
      is_refused = false;
      throw Error{Fault::environment, "the simulated GPU refused to make a stream wait"};
    }
    refuse_a_launch_on_request();
    const auto is_open = [&driver = driver_, gate = const_cast<std::uint32_t*>(gate)] {
      return std::atomic_ref{*StepMemory{driver}.at(gate)}.load(std::memory_order_acquire) == gate_open;
    };
    streams_.add(handle_, {.may_run = is_open});
  }

  void call(void (*function)(void*), void* argument) override {
    refuse_a_launch_on_request();
    streams_.call(handle_, function, argument);
  }

  void load_reductions() override { has_reductions_ = true; }

  void reduce(const DeviceReduction& job, const StreamSignal& signal) override {
    refuse_a_launch_on_request();
    ensure(has_reductions_, "the kernels that reduce are loaded beforehand");
    ensure(job.sources.size() <= max_device_operands, "a kernel has at most max_device_operands operands");
    streams_.launch_kernel(handle_, [&driver = driver_, job, from = std::vector(job.sources.begin(), job.sources.end()),
                                     to = std::vector(job.destinations.begin(), job.destinations.end())] {
      StepMemory memory{driver};
      const std::size_t alignment = scalar_alignment(job.arithmetic.scalar);
      std::vector<const std::byte*> sources = from;
      for (const std::byte*& source : sources) source = memory.at(source, job.bytes, alignment);
      std::vector<std::byte> result(job.bytes);
      host_fold(job.arithmetic)(sources, result.data(), job.bytes);
      for (std::byte* const place : to) std::memcpy(memory.at(place, job.bytes, alignment), result.data(), job.bytes);
    });
    if (signal.note != 0) launch({.signal = signal});
  }

 private:
  SimulatedDriver& driver_;
  SimulatedStreams& streams_;
  Device& device_;
  void* handle_;
  bool has_reductions_ = false;
};

class SimulatedOwnStream final : public OwnStream {
 public:
  explicit SimulatedOwnStream(SimulatedStreams& streams) : streams_{streams}, handle_{streams.create()} {}

  [[nodiscard]] void* handle() const override { return handle_; }
  void synchronize() override { streams_.synchronize(handle_); }

 private:
  SimulatedStreams& streams_;
  void* handle_;
};

class SimulatedStreamDriver final : public StreamDriver {
 public:
  explicit SimulatedStreamDriver(SimulatedDriver& driver) : driver_{driver}, streams_{driver.streams()} {}

  std::unique_ptr<UserStream> open(void* handle) override {
    if (streams_.capture_of(handle)) {
      throw Error{Fault::cannot_run, "MPIX_Stream_create cannot be captured; call it before the capture begins"};
    }
    return std::make_unique<SimulatedUserStream>(driver_, handle);
  }
  std::unique_ptr<OwnStream> create(Device& /*device*/) override {
    return std::make_unique<SimulatedOwnStream>(streams_);
  }
  void synchronize() noexcept override { streams_.synchronize_all(); }

 private:
  SimulatedDriver& driver_;
  SimulatedStreams& streams_;
};

}  // namespace
}  // namespace simulation

std::unique_ptr<StreamDriver> load_stream_driver(Driver& driver) {
  auto* const simulated = dynamic_cast<simulation::SimulatedDriver*>(&driver);
  return simulated != nullptr ? std::make_unique<simulation::SimulatedStreamDriver>(*simulated) : nullptr;
}

}  // namespace trimtab
