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
// A thread that ends the tasks of another is given frames for ever, and takes none.
constexpr std::size_t kept_bytes_per_class = std::size_t{128} << 10;

struct FreeFrame {
  FreeFrame* next;
};

struct FrameList {
  FreeFrame* head;
  std::size_t room;  // in frames; none before the pool is opened, or after it is closed
};

// Trivially destructible, because MPI may still be called from exit handlers, after a thread's destructors have run.
struct FramePool {
  std::array<FrameList, size_classes + 1> lists;
  bool has_been_opened;
};
[[gnu::tls_model("initial-exec")]] thread_local constinit FramePool frame_pool{};

struct FramePoolCloser {
  ~FramePoolCloser() {
    for (auto& [head, room] : frame_pool.lists) {
      room = 0;
      while (head != nullptr) ::operator delete(std::exchange(head, head->next));
    }
  }
};

[[gnu::noinline]] void open_frame_pool() {
  thread_local const FramePoolCloser closer;
  frame_pool.has_been_opened = true;
  for (std::size_t index = 1; index <= size_classes; ++index) {
    frame_pool.lists[index].room = kept_bytes_per_class / (index * class_bytes);
  }
}

constexpr std::size_t size_class(std::size_t bytes) { return (bytes + class_bytes - 1) / class_bytes; }

}  // namespace

void* Task::promise_type::operator new(std::size_t bytes) {  // NOLINT(misc-new-delete-overloads)
  const std::size_t index = size_class(bytes);
  if (index > size_classes) return ::operator new(bytes);
  auto& [head, room] = frame_pool.lists[index];
  if (head == nullptr) return ::operator new(index * class_bytes);
  ++room;
  return std::exchange(head, head->next);
}

void Task::promise_type::operator delete(void* frame, std::size_t bytes) {
  const std::size_t index = size_class(bytes);
  if (index > size_classes || frame_pool.lists[index].room == 0) {
    ::operator delete(frame);
    if (!frame_pool.has_been_opened) open_frame_pool();
    return;
  }
  auto& [head, room] = frame_pool.lists[index];
  --room;
  head = new (frame) FreeFrame{head};
}

}  // namespace trimtab
