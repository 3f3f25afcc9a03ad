#include "api/engine.hpp"

#include <dlfcn.h>

#include <chrono>
#include <utility>

#include "core/error.hpp"
#include "core/overlap.hpp"

namespace trimtab {
namespace {

constexpr std::size_t fewest_parked_turns = 4;

using Callback = int (*)();

// Open MPI's callbacks take no argument. Set while ours is registered.
constinit Engine* called_back = nullptr;

[[gnu::tls_model("initial-exec")]] thread_local constinit bool is_jobless = false;

int on_progress() { return called_back->advance() ? 1 : 0; }

auto find_in_opal(const char* symbol) { return reinterpret_cast<int (*)(Callback)>(::dlsym(RTLD_DEFAULT, symbol)); }
auto callback_adder() { return find_in_opal("opal_progress_register"); }
auto callback_remover() { return find_in_opal("opal_progress_unregister"); }

}  // namespace

bool needs_progress_thread(bool asked_for) {
  return asked_for || callback_adder() == nullptr || callback_remover() == nullptr;
}

JoblessScope::JoblessScope() { is_jobless = true; }
JoblessScope::~JoblessScope() { is_jobless = false; }

Engine::Engine(World& world, bool thread_asked_for) : world_{world} {
  world.drive_too([this] { advance(); });
  int threading = MPI_THREAD_SINGLE;
  PMPI_Query_thread(&threading);
  threaded_ = threading == MPI_THREAD_MULTIPLE;
  if (needs_progress_thread(thread_asked_for && threaded_)) {
    if (!threaded_) {
      throw Error{Fault::environment,
                  "this MPI has neither a progress callback nor MPI_THREAD_MULTIPLE; set TRIMTAB_DISABLE=1"};
    }
    thread_ = std::jthread{[this](const std::stop_token& stop) { keep_advancing(stop); }};
    return;
  }
  ensure(called_back == nullptr, "a process has one runtime at a time");
  called_back = this;
  callback_adder()(on_progress);
}

void Engine::drop_jobs() {
  thread_ = {};
  world_.drive_too({});
  if (called_back == this) {
    callback_remover()(on_progress);
    called_back = nullptr;
  }
  for_each_job([](EngineJob& job) { job.task_.reset(); });
  running_.clear();
  parked_.clear();
  lined_up_.clear();
  busy_.store(false, std::memory_order_relaxed);
}

// The thread shares a core with the application, so it sleeps unless things are moving.
void Engine::keep_advancing(const std::stop_token& stop) {
  using std::chrono::microseconds;
  while (!stop.stop_requested()) {
    if (!advance()) std::this_thread::sleep_for(microseconds{busy_.load(std::memory_order_relaxed) ? 10 : 200});
  }
}

void Engine::end(EngineJob& job) {
  std::exception_ptr failure;
  try {
    job.task_->get();
  } catch (...) {
    failure = std::current_exception();
  }
  job.task_.reset();
  job.end(std::move(failure));
}

void Engine::start(Task task, EngineJob& job, JobLine* line) {
  const Lock lock{*this};
  job.task_.emplace(std::move(task));
  job.line_ = line;
  if (line != nullptr && line->last_ != nullptr) {
    job.place_ = lined_up_.insert(lined_up_.end(), &job);
    std::exchange(line->last_, &job)->follower_ = &job;
    return;
  }
  trimtab::advance(*job.task_);
  if (batcher_ != nullptr) batcher_->flush_if_idle();
  if (job.task_->done()) {
    end(job);
    return;
  }
  job.parked_ = job.is_idle();
  std::list<EngineJob*>& jobs = job.parked_ ? parked_ : running_;
  job.place_ = jobs.insert(jobs.end(), &job);
  if (line != nullptr) line->last_ = &job;
  busy_.store(true, std::memory_order_relaxed);
}

void Engine::watch(EngineJob& job, bool watched) {
  job.watched_ = watched;
  if (watched && std::exchange(job.parked_, false)) running_.splice(running_.end(), parked_, job.place_);
}

bool Engine::advance_tasks() {
  if (is_jobless) return false;
  std::unique_lock attempt{mutex_, std::defer_lock};
  if ((threaded_ && !attempt.try_lock()) || depth_ > 0) return false;
  const Lock lock{*this};
  if (wire_ != nullptr) wire_->poll();
  for (std::size_t turn = 0; turn < fewest_parked_turns + extra_parked_turns_ && !parked_.empty(); ++turn) {
    parked_.front()->parked_ = false;
    running_.splice(running_.end(), parked_, parked_.begin());
  }
  bool moved = false;
  extra_parked_turns_ = 0;
  for (auto next = running_.begin(); next != running_.end();) {
    EngineJob& job = **next++;
    const bool was_idle = job.is_idle();
    moved |= trimtab::advance(*job.task_);
    if (was_idle && !job.is_idle()) extra_parked_turns_ += 2;
    if (job.task_->done()) {
      running_.erase(job.place_);
      if (job.follower_ != nullptr) {
        running_.splice(next, lined_up_, job.follower_->place_);
        next = job.follower_->place_;
      } else if (job.line_ != nullptr) {
        job.line_->last_ = nullptr;
      }
      end(job);
    } else if (!job.watched_ && job.is_idle()) {
      job.parked_ = true;
      parked_.splice(parked_.end(), running_, job.place_);
    }
  }
  if (batcher_ != nullptr) batcher_->flush();
  busy_.store(!running_.empty() || !parked_.empty(), std::memory_order_relaxed);
  return moved;
}

}  // namespace trimtab
