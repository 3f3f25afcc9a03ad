// Keeps the messages under way moving, also while the application is in an MPI call that trimtab does not see.
#pragma once

#include <atomic>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "api/p2p/mpi_wire.hpp"
#include "core/task.hpp"
#include "p2p/launcher.hpp"

namespace trimtab {

class Job {
 public:
  virtual ~Job() = default;
  // Called under the lock, and last: the job may be gone as soon as it has said that it is done.
  virtual void end(std::exception_ptr failure) noexcept = 0;
};

// Whether a thread has to stand in for Open MPI's progress callback, which is no public interface. MPI must then be
// initialised with MPI_THREAD_MULTIPLE.
bool needs_progress_thread(bool asked_for);

// One at a time in a process.
class Progress {
 public:
  // Guards all state of point-to-point calls. Nothing waits for a peer while it is held.
  class Lock {
   public:
    explicit Lock(Progress& progress) : progress_{progress} {
      if (progress.threaded_) progress.mutex_.lock();
      ++progress.depth_;
    }
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock() {
      --progress_.depth_;
      if (progress_.threaded_) progress_.mutex_.unlock();
    }

   private:
    Progress& progress_;
  };

  Progress(MpiWire& wire, Launcher& launcher, bool thread_asked_for);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  // Drops the tasks that have not ended.
  ~Progress() { stop(); }

  [[nodiscard]] bool is_threaded() const { return threaded_; }

  // From now on tasks move only in advance().
  void stop();

  // Runs the task as far as it goes now, and the rest later.
  void start(Task task, Job& job);

  // Gives every task a turn, unless another call is doing so. Returns whether any moved.
  bool advance() { return busy_.load(std::memory_order_relaxed) && advance_tasks(); }

  // Under the lock.
  template <typename Visit>
  void for_each_job(const Visit& visit) {
    for (const Running& running : running_) visit(*running.job);
  }

 private:
  struct Running {
    Task task;
    Job* job;
  };

  bool advance_tasks();
  void keep_advancing(const std::stop_token& stop);
  static void end(Running running);

  MpiWire& wire_;
  Launcher& launcher_;
  bool threaded_ = false;
  std::recursive_mutex mutex_;  // recursive, because Open MPI calls back from within the calls made under it
  int depth_ = 0;
  std::vector<Running> running_;
  std::atomic<bool> busy_ = false;  // says that running_ is not empty; the lock does the ordering
  std::jthread thread_;
};

}  // namespace trimtab
