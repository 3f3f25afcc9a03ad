#include "transport/nccl_worker.hpp"

#include <bit>
#include <thread>
#include <utility>

#include "core/error.hpp"

namespace trimtab {

void NcclWorker::run(const Nccl::Membership& membership) {
  {
    const ContextScope scope{cuda_, context_, std::nothrow};
    bool connected = false;
    try {
      scope.require();
      connect(membership);
      connected = true;
      for (std::vector<NcclStep> steps = next_steps(); !steps.empty(); steps = next_steps()) {
        nccl_.enqueue(steps, communicator_, stream_);
        await_stream();
      }
    } catch (const std::exception& error) {
      // The call fails only once it has heard from its peers, which a broken network may prevent.
      if (connected && ending_ == Ending::none) notify(fmt::format("aborting NCCL's work: {}", error.what()));
      end(Ending::abort);
      const std::scoped_lock lock{mutex_};
      failure_ = error.what();
      state_.store(State::failed, std::memory_order_release);
    }
    // launch_on() sees the ending and leaves NCCL, unless it is stuck in a full stream that only the abort will empty.
    if (launching_mutex_.try_lock_for(std::chrono::seconds{1})) launching_mutex_.unlock();
    if (const Ending ending = ending_; ending != Ending::abandon) {
      const auto release = ending == Ending::destroy ? nccl_.ncclCommDestroy : nccl_.ncclCommAbort;
      if (communicator_ != nullptr) release(communicator_);
      if (stream_ != nullptr) cuda_.cuStreamDestroy(stream_);
    }
  }
  const std::scoped_lock lock{mutex_};
  ended_ = true;
  changed_.notify_all();
}

void NcclWorker::connect(const Nccl::Membership& membership) {
  // A blocking stream would hold up the legacy one, and with it Device's queue, while a kernel waits for a peer.
  cuda_.check(cuda_.cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "create NCCL's stream");
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  nccl_.check(nccl_.ncclCommInitRankConfig(&communicator_, membership.ranks, std::bit_cast<ncclUniqueId>(membership.id),
                                           membership.rank, &config));
  await_stream();
}

bool NcclWorker::is_enqueued() const {
  ncclResult_t state = ncclSuccess;
  nccl_.check(nccl_.ncclCommGetAsyncError(communicator_, &state));
  nccl_.check(state);
  return state == ncclSuccess;
}

bool NcclWorker::is_done() const {
  if (!is_enqueued()) return false;
  const CUresult result = cuda_.cuStreamQuery(stream_);
  if (result == CUDA_ERROR_NOT_READY) return false;
  cuda_.check(result, "finish NCCL's work");
  return is_enqueued();  // a kernel may have ended because of an error
}

// The thread shares its cores with the application and with NCCL's own threads, so only short work is awaited awake.
void NcclWorker::await_stream() {
  using namespace std::chrono_literals;
  const auto drowsy = std::chrono::steady_clock::now() + 500us;
  while (!is_done()) {
    if (ending_ != Ending::none) throw Error{Fault::environment, "it was aborted"};
    if (std::chrono::steady_clock::now() < drowsy) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(20us);
    }
  }
  state_.store(State::idle, std::memory_order_release);
}

// None at the end.
std::vector<NcclStep> NcclWorker::next_steps() {
  std::unique_lock lock{mutex_};
  changed_.wait(lock, [&] { return !steps_.empty() || ending_ != Ending::none; });
  if (ending_ != Ending::none) return {};
  return std::exchange(steps_, {});
}

void NcclWorker::launch(std::vector<NcclStep> steps) {
  if (steps.empty()) return;
  {
    const std::scoped_lock lock{mutex_};
    state_.store(State::busy, std::memory_order_relaxed);
    steps_ = std::move(steps);
  }
  changed_.notify_all();
}

bool NcclWorker::launch_on(CUstream stream, std::span<const NcclStep> steps, std::chrono::milliseconds patience) {
  const std::scoped_lock lock{launching_mutex_};
  const auto require_alive = [this] {
    if (ending_ != Ending::none) throw Error{Fault::environment, "NCCL has been aborted for this communicator"};
  };
  require_alive();
  const ContextScope scope{cuda_, context_};
  nccl_.enqueue(steps, communicator_, stream);
  for (const auto deadline = std::chrono::steady_clock::now() + patience;;) {
    require_alive();
    if (is_enqueued()) return true;
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();
  }
}

std::string NcclWorker::failure() {
  const std::scoped_lock lock{mutex_};
  return failure_;
}

void NcclWorker::end(Ending ending) {
  const std::scoped_lock lock{mutex_};
  if (ending_ == Ending::none) ending_ = ending;
  changed_.notify_all();
}

bool NcclWorker::has_ended_within(std::chrono::milliseconds patience) {
  std::unique_lock lock{mutex_};
  return ended_ || (patience.count() > 0 && changed_.wait_for(lock, patience, [&] { return ended_; }));
}

}  // namespace trimtab
