#include "core/task.hpp"

#include <array>
#include <new>

namespace trimtab {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t size_classes = 0;  // recycling would hide the use of a dead frame
#else
constexpr std::size_t size_classes = 16;
#endif
constexpr std::size_t class_bytes = 256;

struct FreeFrame {
  FreeFrame* next;
};

// Trivially destructible, because MPI may still be called from exit handlers, after a thread's destructors have run.
struct FramePool {
  std::array<FreeFrame*, size_classes + 1> free;
  bool closed;
};
[[gnu::tls_model("initial-exec")]] thread_local constinit FramePool frame_pool{};

struct FramePoolCloser {
  ~FramePoolCloser() {
    frame_pool.closed = true;
    for (FreeFrame*& head : frame_pool.free) {
      while (head != nullptr) ::operator delete(std::exchange(head, head->next));
    }
  }
};

constexpr std::size_t size_class(std::size_t bytes) { return (bytes + class_bytes - 1) / class_bytes; }

}  // namespace

void* Task::promise_type::operator new(std::size_t bytes) {  // NOLINT(misc-new-delete-overloads)
  const std::size_t index = size_class(bytes);
  if (index > size_classes) return ::operator new(bytes);
  if (FreeFrame*& head = frame_pool.free[index]; head != nullptr) return std::exchange(head, head->next);
  thread_local const FramePoolCloser closer;
  return ::operator new(index * class_bytes);
}

void Task::promise_type::operator delete(void* frame, std::size_t bytes) {
  const std::size_t index = size_class(bytes);
  FramePool& pool = frame_pool;
  if (index > size_classes || pool.closed) {
    ::operator delete(frame);
    return;
  }
  pool.free[index] = new (frame) FreeFrame{pool.free[index]};
}

}  // namespace trimtab
