// Keeps the messages and collectives under way moving, also while the application is in an MPI call that trimtab does
// not see.
#pragma once

#include <atomic>
#include <exception>
#include <list>
#include <mutex>
#include <optional>
#include <thread>

#include "api/job_line.hpp"
#include "api/p2p/mpi_wire.hpp"
#include "api/world.hpp"
#include "core/task.hpp"
#include "p2p/batcher.hpp"

namespace trimtab {

class EngineJob {
 public:
  virtual ~EngineJob() = default;
  // Called under the lock, and last: the job may be gone as soon as it has said that it is done.
  virtual void end(std::exception_ptr failure) noexcept = 0;
  // Whether it waits for something that may be far off, so that a look now and then will do.
  [[nodiscard]] virtual bool is_idle() const { return false; }

 private:
  friend class Engine;

  std::optional<Task> task_;
  std::list<EngineJob*>::iterator place_;
  JobLine* line_ = nullptr;
  EngineJob* follower_ = nullptr;  // in that
  bool parked_ = false;
  bool watched_ = false;
};

// Whether a thread has to stand in for Open MPI's progress callback, which is no public interface. MPI must then be
// initialised with MPI_THREAD_MULTIPLE.
bool needs_progress_thread(bool asked_for);

// While one lives, Open MPI's progress on this thread gives no job a turn. Jobs may call the GPU's library.
class JoblessScope {
 public:
  JoblessScope();
  JoblessScope(const JoblessScope&) = delete;
  JoblessScope& operator=(const JoblessScope&) = delete;
  ~JoblessScope();
};

// One at a time in a process.
class Engine {
 public:
  // Guards all state of point-to-point calls and of requests. Nothing waits for a peer while it is held.
  class Lock {
   public:
    explicit Lock(Engine& engine) : engine_{engine} {
      if (engine.threaded_) engine.mutex_.lock();
      ++engine.depth_;
    }
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock() {
      --engine_.depth_;
      if (engine_.threaded_) engine_.mutex_.unlock();
    }

   private:
    Engine& engine_;
  };

  Engine(World& world, bool thread_asked_for);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() { drop_jobs(); }

  // Each turn of the jobs starts by polling `wire`, and ends by flushing `batcher`.
  void serve(MpiWire& wire, Batcher& batcher) {
    const Lock lock{*this};
    wire_ = &wire;
    batcher_ = &batcher;
  }

  [[nodiscard]] bool is_threaded() const { return threaded_; }

  // For good, with the tasks that have not ended.
  void drop_jobs();

  // Runs the task as far as it goes now, and the rest later. Behind others in `line`, it begins when they have ended.
  void start(Task task, EngineJob& job, JobLine* line = nullptr);

  // Gives the tasks a turn, unless another call is doing so. Returns whether any moved.
  bool advance() { return busy_.load(std::memory_order_relaxed) && advance_tasks(); }

  // Waits until `condition()` holds, with all jobs moving meanwhile.
  template <typename Condition>
  void advance_until(const Condition& condition) {
    const auto waiting = [&]() -> Task {
      for (bool holds = condition(); !holds;) {
        co_await Until{[&] {
          const bool moved = advance();
          holds = condition();
          return moved || holds;
        }};
      }
    };
    world_.complete(waiting());
  }

  // These two are for use under the lock. A job that the program is waiting for gets a turn every time, even if idle.
  void watch(EngineJob& job, bool watched);
  template <typename Visit>
  void for_each_job(const Visit& visit) {
    for (const std::list<EngineJob*>* const jobs : {&running_, &parked_, &lined_up_}) {
      for (EngineJob* const job : *jobs) visit(*job);
    }
  }

 private:
  bool advance_tasks();
  void keep_advancing(const std::stop_token& stop);
  static void end(EngineJob& job);

  World& world_;
  MpiWire* wire_ = nullptr;
  Batcher* batcher_ = nullptr;
  bool threaded_ = false;
  std::recursive_mutex mutex_;  // recursive, because Open MPI calls back from within the calls made under it
  int depth_ = 0;
  std::list<EngineJob*> running_;
  std::list<EngineJob*> parked_;        // the idle ones, which take turns
  std::list<EngineJob*> lined_up_;      // behind another, and not begun
  std::size_t extra_parked_turns_ = 0;  // where some have woken, more are likely to
  std::atomic<bool> busy_ = false;      // says that there are jobs; the lock does the ordering
  std::jthread thread_;
};

}  // namespace trimtab
