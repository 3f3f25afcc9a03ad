#include "tests/simulation/simulated_streams.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <utility>

#include "core/error.hpp"

namespace trimtab::simulation {
namespace {

constexpr std::size_t most_pending_jobs = 1024;  // of a stream

}  // namespace

// One run of an operation.
struct SimulatedStreams::Job {
  StreamOperation operation;
  Lane* lane = nullptr;
  int unmet = 0;
  bool is_done = false;
  Jobs followers;
};

struct SimulatedStreams::Recording {
  struct Node {
    StreamOperation operation;
    std::vector<std::size_t> after;
  };

  std::uint64_t id = 0;
  const Lane* origin = nullptr;
  bool is_spoilt = false;
  std::deque<Node> nodes;
  std::vector<std::shared_ptr<void>> tokens;
  std::weak_ptr<Job> last_launch;  // the launches of one graph never overlap
};

struct SimulatedStreams::Lane {
  bool is_per_thread = false;
  bool is_destroyed = false;
  std::size_t pending = 0;
  std::shared_ptr<Job> last;
  std::shared_ptr<Recording> recording;
  std::vector<std::size_t> last_nodes;
};

SimulatedStreams::SimulatedStreams(SimulatedDriver& driver, unsigned seed)
    : driver_{driver}, random_{seed}, gpu_{[this] { run_gpu(); }}, callbacks_{[this] { run_callbacks(); }} {}

SimulatedStreams::~SimulatedStreams() {
  const Lock lock = enter();
  is_ending_ = true;
  gpu_alarm_.notify_one();
  callback_alarm_.notify_one();
}

SimulatedStreams::Lock SimulatedStreams::enter() {
  require_no_callback();
  return Lock{mutex_};
}

SimulatedStreams::Lane& SimulatedStreams::lane_of(Stream stream) {
  const auto found = std::ranges::find_if(lanes_, [&](const Lane& lane) { return &lane == stream; });
  if (found == lanes_.end() || found->is_destroyed) throw Error{Fault::environment, "the GPU has no such stream"};
  return *found;
}

SimulatedStreams::Stream SimulatedStreams::create() {
  const Lock lock = enter();
  return &lanes_.emplace_back();
}

SimulatedStreams::Stream SimulatedStreams::per_thread() {
  const Lock lock = enter();
  return &lanes_.emplace_back(Lane{.is_per_thread = true});
}

bool SimulatedStreams::is_per_thread(Stream stream) {
  const Lock lock = enter();
  return lane_of(stream).is_per_thread;
}

void SimulatedStreams::destroy(Stream stream) {
  const Lock lock = enter();
  lane_of(stream).is_destroyed = true;
}

void SimulatedStreams::synchronize(Stream stream) {
  Lock lock = enter();
  const Lane& lane = lane_of(stream);
  if (lane.recording) lane.recording->is_spoilt = true;
  room_.wait(lock, [&] { return lane.recording || lane.pending == 0; });
}

void SimulatedStreams::synchronize_all() {
  Lock lock = enter();
  room_.wait(lock, [&] { return std::ranges::all_of(lanes_, [](const Lane& lane) { return lane.pending == 0; }); });
}

bool SimulatedStreams::is_idle(Stream stream) {
  const Lock lock = enter();
  const Lane& lane = lane_of(stream);
  if (lane.recording) lane.recording->is_spoilt = true;
  return lane.pending == 0;
}

void SimulatedStreams::copy(Stream stream, std::byte* to, const std::byte* from, std::size_t bytes) {
  launch_kernel(stream, [=, this] { std::memmove(backing(to, bytes), backing(from, bytes), bytes); });
}

void SimulatedStreams::call(Stream stream, void (*function)(void*), void* argument) {
  add(stream, {.run = [=] { function(argument); }, .is_callback = true});
}

void SimulatedStreams::launch_kernel(Stream stream, std::function<void()> kernel) { add(stream, {std::move(kernel)}); }

std::byte* SimulatedStreams::backing(const void* address, std::size_t bytes) {
  return driver_.backing(static_cast<const std::byte*>(address), bytes);
}

void SimulatedStreams::add(Stream stream, StreamOperation operation) {
  Lock lock = enter();
  Lane& lane = lane_of(stream);
  if (lane.recording) {
    lane.recording->nodes.push_back({std::move(operation), lane.last_nodes});
    lane.last_nodes = {lane.recording->nodes.size() - 1};
    return;
  }
  await_room(lock, lane);
  lane.last = submit(lane, std::move(operation), {lane.last});
}

void SimulatedStreams::follow(Stream stream, Stream leader) {
  const Lock lock = enter();
  Lane& lane = lane_of(stream);
  const Lane& other = lane_of(leader);
  if (!other.recording) {
    ensure(!lane.recording, "a captured stream follows only its own capture");
    lane.last = submit(lane, {}, {lane.last, other.last});
    return;
  }
  ensure(!lane.recording || lane.recording == other.recording, "two captures are not merged");
  lane.recording = other.recording;
  for (const std::size_t node : other.last_nodes) {
    if (std::ranges::count(lane.last_nodes, node) == 0) lane.last_nodes.push_back(node);
  }
}

void SimulatedStreams::begin_capture(Stream stream) {
  const Lock lock = enter();
  Lane& lane = lane_of(stream);
  ensure(!lane.recording, "a stream is captured once at a time");
  lane.recording = std::make_shared<Recording>(Recording{++captures_, &lane});
}

std::optional<SimulatedStreams::Capturing> SimulatedStreams::capture_of(Stream stream) {
  const Lock lock = enter();
  const Lane& lane = lane_of(stream);
  if (!lane.recording) return {};
  return Capturing{lane.recording->id, lane.recording->is_spoilt,
                   lane.last_nodes.size() == 1 ? &lane.recording->nodes[lane.last_nodes.front()].operation : nullptr};
}

void SimulatedStreams::tie(Stream stream, std::shared_ptr<void> token) {
  const Lock lock = enter();
  const Lane& lane = lane_of(stream);
  ensure(lane.recording != nullptr, "only a graph keeps a token");
  lane.recording->tokens.push_back(std::move(token));
}

SimulatedStreams::Graph SimulatedStreams::end_capture(Stream stream) {
  const Lock lock = enter();
  const std::shared_ptr<Recording> recording = lane_of(stream).recording;
  ensure(recording && recording->origin == stream, "a capture ends on the stream that began it");
  for (Lane& lane : lanes_) {
    if (lane.recording != recording) continue;
    lane.recording.reset();
    lane.last_nodes.clear();
  }
  return recording->is_spoilt ? nullptr : graphs_.emplace_back(recording).get();
}

std::size_t SimulatedStreams::count_nodes(Graph graph) { return static_cast<const Recording*>(graph)->nodes.size(); }

void SimulatedStreams::launch(Graph graph, Stream stream) {
  Lock lock = enter();
  Lane& lane = lane_of(stream);
  await_room(lock, lane);
  const auto found = std::ranges::find_if(graphs_, [&](const auto& each) { return each.get() == graph; });
  ensure(found != graphs_.end() && !lane.recording, "only a live graph is launched, and outside a capture");
  const std::shared_ptr<Recording>& recording = *found;
  const Jobs earlier{lane.last, recording->last_launch.lock()};
  Jobs jobs;
  for (const Recording::Node& node : recording->nodes) {
    Jobs after = node.after.empty() ? earlier : Jobs{};
    for (const std::size_t index : node.after) after.push_back(jobs[index]);
    jobs.push_back(submit(lane, node.operation, after));
  }
  jobs.insert(jobs.end(), earlier.begin(), earlier.end());
  recording->last_launch = lane.last = submit(lane, {[keeps_tokens = recording] {}}, jobs);
}

void SimulatedStreams::destroy_graph(Graph graph) {
  const Lock lock = enter();
  ensure(std::erase_if(graphs_, [&](const auto& each) { return each.get() == graph; }) == 1, "a graph dies once");
}

void SimulatedStreams::await_room(Lock& lock, const Lane& lane) {
  if (lane.pending >= most_pending_jobs) room_.wait(lock, [&] { return lane.pending <= most_pending_jobs / 2; });
}

std::shared_ptr<SimulatedStreams::Job> SimulatedStreams::submit(Lane& lane, StreamOperation operation,
                                                                const Jobs& after) {
  auto job = std::make_shared<Job>(Job{std::move(operation), &lane});
  ++lane.pending;
  for (const std::shared_ptr<Job>& earlier : after) {
    if (!earlier || earlier->is_done) continue;
    ++job->unmet;
    earlier->followers.push_back(job);
  }
  if (job->unmet == 0) release(job);
  return job;
}

void SimulatedStreams::release(std::shared_ptr<Job> job) {
  if (job->operation.is_callback) {
    ready_callbacks_.push_back(std::move(job));
    callback_alarm_.notify_one();
  } else {
    ready_.push_back(std::move(job));
    gpu_alarm_.notify_one();
  }
}

void SimulatedStreams::perform(Lock& lock, Job& job) {
  lock.unlock();
  if (job.operation.run) job.operation.run();
  job.operation = {};
  lock.lock();
  job.is_done = true;
  for (std::shared_ptr<Job>& follower : std::exchange(job.followers, {})) {
    if (--follower->unmet == 0) release(std::move(follower));
  }
  if (--job.lane->pending % (most_pending_jobs / 2) == 0) room_.notify_all();
}

void SimulatedStreams::run_gpu() {
  for (Lock lock{mutex_}; !is_ending_;) {
    if (ready_.empty()) {
      gpu_alarm_.wait(lock);
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::microseconds{20});  // so that a call returns before its work starts
      lock.lock();
      continue;
    }
    std::ranges::shuffle(ready_, random_);
    const auto next = std::ranges::find_if(
        ready_, [](const auto& job) { return !job->operation.may_run || job->operation.may_run(); });
    if (next == ready_.end() || random_() % 16 == 0) {
      gpu_alarm_.wait_for(lock, std::chrono::microseconds{10});
      continue;
    }
    const std::shared_ptr<Job> job = std::move(*next);
    ready_.erase(next);
    perform(lock, *job);
  }
}

void SimulatedStreams::run_callbacks() {
  is_in_callback = true;
  for (Lock lock{mutex_}; !is_ending_;) {
    if (ready_callbacks_.empty()) {
      callback_alarm_.wait(lock);
      continue;
    }
    const std::shared_ptr<Job> job = std::move(ready_callbacks_.front());
    ready_callbacks_.pop_front();
    perform(lock, *job);
  }
}

SimulatedStreams& SimulatedDriver::streams() {
  const std::scoped_lock lock{mutex_};
  if (!streams_) streams_ = std::make_shared<SimulatedStreams>(*this, options_.seed);
  return *streams_;
}

}  // namespace trimtab::simulation
