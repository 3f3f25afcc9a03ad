#include "api/p2p/progress.hpp"

#include <dlfcn.h>

#include <chrono>
#include <utility>

#include "core/error.hpp"
#include "core/overlap.hpp"

namespace trimtab {
namespace {

using Callback = int (*)();

// Open MPI's callbacks take no argument. Set while ours is registered.
constinit Progress* called_back = nullptr;

int on_progress() { return called_back->advance() ? 1 : 0; }

auto find_in_opal(const char* symbol) { return reinterpret_cast<int (*)(Callback)>(::dlsym(RTLD_DEFAULT, symbol)); }
auto callback_adder() { return find_in_opal("opal_progress_register"); }
auto callback_remover() { return find_in_opal("opal_progress_unregister"); }

}  // namespace

bool needs_progress_thread(bool asked_for) {
  return asked_for || callback_adder() == nullptr || callback_remover() == nullptr;
}

Progress::Progress(MpiWire& wire, Launcher& launcher, bool thread_asked_for) : wire_{wire}, launcher_{launcher} {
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

void Progress::stop() {
  thread_ = {};
  if (called_back != this) return;
  callback_remover()(on_progress);
  called_back = nullptr;
}

// The thread shares a core with the application, so it sleeps unless things are moving.
void Progress::keep_advancing(const std::stop_token& stop) {
  using std::chrono::microseconds;
  while (!stop.stop_requested()) {
    if (!advance()) std::this_thread::sleep_for(microseconds{busy_.load(std::memory_order_relaxed) ? 10 : 200});
  }
}

void Progress::end(Running running) {
  std::exception_ptr failure;
  try {
    const Task ended = std::move(running.task);
    ended.get();
  } catch (...) {
    failure = std::current_exception();
  }
  running.job->end(std::move(failure));
}

void Progress::start(Task task, Job& job) {
  const Lock lock{*this};
  trimtab::advance(task);
  launcher_.flush_if_idle();
  if (task.done()) {
    end({std::move(task), &job});
    return;
  }
  running_.push_back({std::move(task), &job});
  busy_.store(true, std::memory_order_relaxed);
}

bool Progress::advance_tasks() {
  std::unique_lock attempt{mutex_, std::defer_lock};
  if ((threaded_ && !attempt.try_lock()) || depth_ > 0) return false;
  const Lock lock{*this};
  wire_.poll();
  bool moved = false;
  std::size_t kept = 0;
  // By index, because an error handler may start a job meanwhile.
  for (std::size_t index = 0; index < running_.size(); ++index) {
    Running running = std::move(running_[index]);
    moved |= trimtab::advance(running.task);
    if (running.task.done()) {
      end(std::move(running));
    } else {
      running_[kept++] = std::move(running);
    }
  }
  running_.erase(running_.begin() + static_cast<std::ptrdiff_t>(kept), running_.end());
  launcher_.flush();
  busy_.store(kept > 0, std::memory_order_relaxed);
  return moved;
}

}  // namespace trimtab
