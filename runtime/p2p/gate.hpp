// Bounds the scratch memory that one peer's messages hold at a time. A message waits here only for others from the same
// peer, whose help it needs anyway.
#pragma once

#include <cstddef>
#include <map>

#include "core/task.hpp"

namespace trimtab {

class Gate {
 public:
  explicit Gate(std::size_t bytes_per_peer) : limit_bytes_{bytes_per_peer} {}

  class Pass {
   public:
    Pass(Gate& gate, int peer) : limit_bytes_{gate.limit_bytes_}, peer_bytes_{gate.held_bytes_[peer]} {}
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    ~Pass() { peer_bytes_ -= own_bytes_; }

    auto enter(std::size_t bytes) {
      return Until{[this, bytes] {
        if (peer_bytes_ > 0 && peer_bytes_ + bytes > limit_bytes_) return false;
        peer_bytes_ += own_bytes_ = bytes;
        return true;
      }};
    }

   private:
    std::size_t limit_bytes_;
    std::size_t& peer_bytes_;
    std::size_t own_bytes_ = 0;
  };

 private:
  std::size_t limit_bytes_;
  std::map<int, std::size_t> held_bytes_;
};

}  // namespace trimtab
