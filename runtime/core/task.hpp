// The coroutine type of every algorithm.
//
// A task awaits other tasks and conditions. Its owner calls step() until done(): a blocking call does so in a spin,
// the simulator in seeded order. Every await returns to step(), so nesting never deepens the machine's stack.
#pragma once

#include <coroutine>
#include <cstddef>
#include <exception>
#include <utility>

namespace trimtab {

// Where a chain of nested tasks stands.
struct TaskCursor {
  std::coroutine_handle<> innermost;
  bool (*holds)(void* condition) = nullptr;  // set while `innermost` waits
  void* condition = nullptr;
};

class [[nodiscard]] Task {
 public:
  struct promise_type {  // NOLINT(readability-identifier-naming): the language fixes this name
    TaskCursor own_cursor;
    TaskCursor* cursor = &own_cursor;  // the outermost task's
    std::coroutine_handle<> caller;
    std::exception_ptr exception;

    // Frames are recycled per thread, so a call in steady state allocates nothing.
    static void* operator new(std::size_t bytes);  // NOLINT(misc-new-delete-overloads): the sized form matches it
    static void operator delete(void* frame, std::size_t bytes);

    Task get_return_object() {
      const auto handle = std::coroutine_handle<promise_type>::from_promise(*this);
      own_cursor.innermost = handle;
      return Task{handle};
    }
    static std::suspend_always initial_suspend() noexcept { return {}; }
    [[nodiscard]] std::suspend_always final_suspend() const noexcept {
      cursor->innermost = caller;
      return {};
    }
    void return_void() {}
    void unhandled_exception() { exception = std::current_exception(); }
  };
  using Handle = std::coroutine_handle<promise_type>;

  Task(Task&& other) noexcept : handle_{std::exchange(other.handle_, {})} {}
  Task& operator=(Task&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Task() {
    if (handle_) handle_.destroy();
  }

  [[nodiscard]] bool done() const { return handle_.done(); }
  [[nodiscard]] bool failed() const { return handle_.promise().exception != nullptr; }

  // Runs to the next await and returns true, or returns false if the awaited condition does not hold yet.
  bool step() {
    TaskCursor& cursor = handle_.promise().own_cursor;
    if (cursor.holds != nullptr && !cursor.holds(cursor.condition)) return false;
    cursor.holds = nullptr;
    cursor.innermost.resume();
    return true;
  }

  // Throws what the finished task threw.
  void get() const {
    if (failed()) std::rethrow_exception(handle_.promise().exception);
  }

  static bool await_ready() { return false; }
  void await_suspend(Handle caller) const {
    promise_type& promise = handle_.promise();
    promise.caller = caller;
    promise.cursor = caller.promise().cursor;
    promise.cursor->innermost = handle_;
  }
  void await_resume() const { get(); }

 private:
  explicit Task(Handle handle) : handle_{handle} {}

  Handle handle_;
};

// `co_await Until{condition}` resumes once `condition()` is true. What the condition throws is thrown by the await.
template <typename Condition>
class [[nodiscard]] Until {
 public:
  explicit Until(Condition condition) : condition_{std::move(condition)} {}

  static bool await_ready() { return false; }
  void await_suspend(Task::Handle waiter) {
    TaskCursor& cursor = *waiter.promise().cursor;
    cursor.condition = this;
    cursor.holds = [](void* self) { return static_cast<Until*>(self)->holds(); };
  }
  void await_resume() const {
    if (exception_) std::rethrow_exception(exception_);
  }

 private:
  bool holds() noexcept {
    try {
      return condition_();
    } catch (...) {
      exception_ = std::current_exception();
      return true;
    }
  }

  Condition condition_;
  std::exception_ptr exception_;
};

}  // namespace trimtab
