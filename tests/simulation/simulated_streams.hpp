// Streams and graphs for the simulated GPU, with all that CUDA permits itself against a program: work starts late and
// in a seeded order among streams and branches, the host callbacks of all streams share one thread and may not call the
// driver, a full stream holds its caller up, and waiting for a stream spoils its capture.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <thread>
#include <vector>

#include "tests/simulation/program_streams.hpp"
#include "tests/simulation/simulated_driver.hpp"

namespace trimtab::simulation {

// What one node does.
struct StreamOperation {
  std::function<void()> run;
  std::function<bool()> may_run;  // empty if it always may
  bool is_callback = false;
};

class SimulatedStreams final : public SimulatedProgramStreams {
 public:
  struct Capturing {
    std::uint64_t id = 0;
    bool is_spoilt = false;
    StreamOperation* last = nullptr;  // null unless the next node will follow just one; it may still be changed
  };

  SimulatedStreams(SimulatedDriver& driver, unsigned seed);
  SimulatedStreams(const SimulatedStreams&) = delete;
  SimulatedStreams& operator=(const SimulatedStreams&) = delete;
  ~SimulatedStreams() override;

  Stream create() override;
  Stream per_thread() override;
  void destroy(Stream stream) override;
  void synchronize(Stream stream) override;
  bool is_idle(Stream stream) override;
  void copy(Stream stream, std::byte* to, const std::byte* from, std::size_t bytes) override;
  void call(Stream stream, void (*function)(void*), void* argument) override;
  void follow(Stream stream, Stream leader) override;
  void begin_capture(Stream stream) override;
  Graph end_capture(Stream stream) override;
  std::size_t count_nodes(Graph graph) override;
  void launch(Graph graph, Stream stream) override;
  void destroy_graph(Graph graph) override;
  void launch_kernel(Stream stream, std::function<void()> kernel) override;
  std::byte* backing(const void* address, std::size_t bytes) override;

  // For the stream driver. A handle that is no stream's throws Fault::environment.
  void add(Stream stream, StreamOperation operation);
  std::optional<Capturing> capture_of(Stream stream);
  bool is_per_thread(Stream stream);
  void tie(Stream stream, std::shared_ptr<void> token);
  void synchronize_all();

 private:
  struct Job;
  struct Recording;
  struct Lane;
  using Jobs = std::vector<std::shared_ptr<Job>>;
  using Lock = std::unique_lock<std::mutex>;

  Lock enter();
  Lane& lane_of(Stream stream);
  void await_room(Lock& lock, const Lane& lane);
  std::shared_ptr<Job> submit(Lane& lane, StreamOperation operation, const Jobs& after);
  void release(std::shared_ptr<Job> job);
  void perform(Lock& lock, Job& job);
  void run_gpu();
  void run_callbacks();

  SimulatedDriver& driver_;
  std::mutex mutex_;
  std::condition_variable gpu_alarm_;
  std::condition_variable callback_alarm_;
  std::condition_variable room_;  // a lane has drained, or is no longer full
  std::minstd_rand random_;
  std::list<Lane> lanes_;
  std::vector<std::shared_ptr<Recording>> graphs_;
  Jobs ready_;
  std::deque<std::shared_ptr<Job>> ready_callbacks_;
  std::uint64_t captures_ = 0;
  bool is_ending_ = false;
  std::jthread gpu_;
  std::jthread callbacks_;
};

}  // namespace trimtab::simulation
