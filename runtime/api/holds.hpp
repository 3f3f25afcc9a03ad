// MPI lets a program free a datatype, an operation or a communicator that a call is still using. Then the handle stays
// alive here until that call has ended.
#pragma once

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

namespace trimtab {

template <typename Handle>
class Holds {
 public:
  class Hold {
   public:
    Hold(Holds& holds, Handle handle) : holds_{&holds}, handle_{handle} { holds.add(handle); }
    Hold(const Hold& other) : Hold{*other.holds_, other.handle_} {}
    Hold(Hold&& other) noexcept : holds_{std::exchange(other.holds_, nullptr)}, handle_{other.handle_} {}
    Hold& operator=(const Hold&) = delete;
    ~Hold() {
      if (holds_ != nullptr) holds_->remove(handle_);
    }

   private:
    Holds* holds_;
    Handle handle_;
  };

  Holds(int (*free_function)(Handle*), Handle null) : free_{free_function}, null_{null} {}

  bool is_held(Handle handle) {
    const std::scoped_lock lock{mutex_};
    return find(handle) != held_.end();
  }

  // Stands in for MPI's function.
  int free(Handle* handle) {
    if (handle != nullptr) {
      const std::scoped_lock lock{mutex_};
      if (const auto held = find(*handle); held != held_.end()) {
        held->freed = true;
        *handle = null_;
        return 0;
      }
    }
    return free_(handle);
  }

 private:
  struct Held {
    Handle handle;
    int calls;
    bool freed;
  };

  auto find(Handle handle) { return std::ranges::find(held_, handle, &Held::handle); }

  void add(Handle handle) {
    const std::scoped_lock lock{mutex_};
    if (const auto held = find(handle); held != held_.end()) {
      ++held->calls;
    } else {
      held_.push_back({handle, 1, false});
    }
  }

  void remove(Handle handle) {
    std::unique_lock lock{mutex_};
    const auto held = find(handle);
    if (--held->calls > 0) return;
    const bool freed = held->freed;
    held_.erase(held);
    lock.unlock();  // freeing runs the application's attribute callbacks
    if (freed) free_(&handle);
  }

  int (*free_)(Handle*);
  Handle null_;
  std::mutex mutex_;
  std::vector<Held> held_;
};

}  // namespace trimtab
