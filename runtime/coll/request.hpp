// A collective as the application asked for it, free of MPI's handles.
#pragma once

#include <cstddef>

#include "core/problem.hpp"
#include "core/task.hpp"
#include "datatype/buffer.hpp"
#include "memory/reduction.hpp"

namespace trimtab {

// The same call, as made to the MPI library underneath. It stages what that library cannot reach.
class Native {
 public:
  virtual ~Native() = default;
  virtual Task run(bool with_own_loop) = 0;
};

struct Request {
  Operation op = Operation::barrier;
  std::size_t bytes = 0;  // as Problem::bytes
  int root = 0;           // 0 for operations that have none
  // A rank has no input or no output where MPI ignores it: a broadcast's root has only an input.
  Buffer input;
  Buffer output;
  bool in_place = false;  // the input lies within the output
  const Reduction* reduction = nullptr;
  Native* native = nullptr;
};

}  // namespace trimtab
