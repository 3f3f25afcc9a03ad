#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include "core/task.hpp"

namespace trimtab {

// Runs a task until it ends or has to wait. Returns whether it moved at all.
inline bool advance(Task& task) {
  bool moved = false;
  while (!task.done() && task.step()) moved = true;
  return moved;
}

// Runs the tasks make(0) to make(count - 1), at most `depth` at a time. They start in order, each once the one `depth`
// before it has ended, so that it can take over that one's buffers. None starts after one has failed: its receive
// would take the message that was meant for that one, and Open MPI may write past a buffer that is too short.
template <typename Make>
Task overlap(std::size_t count, std::size_t depth, Make make) {
  std::vector<std::optional<Task>> lanes(std::min(count, depth));
  const auto has_failed = [](const std::optional<Task>& lane) { return lane && lane->failed(); };
  std::size_t started = 0;
  for (std::size_t ended = 0; ended < count; ++ended) {
    for (; started < std::min(count, ended + depth) && std::ranges::none_of(lanes, has_failed); ++started) {
      advance(lanes[started % depth].emplace(make(started)));
    }
    const Task& oldest = *lanes[ended % depth];
    while (!oldest.done()) {
      co_await Until{[&] {
        bool moved = false;
        for (std::size_t index = ended; index < started; ++index) moved |= advance(*lanes[index % depth]);
        return moved;
      }};
    }
    oldest.get();
  }
}

}  // namespace trimtab
