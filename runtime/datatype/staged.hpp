#pragma once

#include <cstddef>

#include "core/task.hpp"
#include "datatype/buffer.hpp"
#include "memory/pool.hpp"

namespace trimtab {

// A stand-in, in scratch memory, for a buffer that cannot be used where it is.
class Staged {
 public:
  static Staged on_host(const Buffer& buffer, Arrangement arrangement, Pool& pool);
  // `scratch` holds at least the buffer's packed bytes.
  Staged(const Buffer& buffer, Scratch scratch);

  // What to use in place of the buffer's base.
  [[nodiscard]] std::byte* data() const { return copy_.base; }

  // From the buffer to the stand-in, and back.
  Task load() const { return move(false); }
  Task store() const { return move(true); }

 private:
  Task move(bool into_buffer) const;
  [[nodiscard]] bool wants_kernel() const;

  Buffer buffer_;
  Scratch scratch_;
  BufferCopy copy_;
};

}  // namespace trimtab
