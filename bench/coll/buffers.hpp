#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "bench/coll/pattern.hpp"
#include "memory/device.hpp"

namespace trimtab {

// One rank's send and receive buffers of one memory kind. They only grow, so most cells find their pages in place.
// Every function returns with its work on the GPU done.
class Buffers {
 public:
  // `device` may be null for host memory.
  Buffers(MemoryKind kind, Device* device) : kind_{kind}, device_{device} {}

  // Returns false when memory runs out.
  bool resize(std::size_t send_size, std::size_t receive_size);

  [[nodiscard]] std::byte* send() const { return send_.memory.get(); }
  [[nodiscard]] std::byte* receive() const { return receive_.memory.get(); }

  // The buffers themselves if the processor can reach them, and otherwise pinned mirrors.
  [[nodiscard]] std::byte* host_send() const { return mirrored() ? send_mirror_.memory.get() : send(); }
  [[nodiscard]] std::byte* host_receive() const { return mirrored() ? receive_mirror_.memory.get() : receive(); }
  void send_to_host();
  void receive_from_host();

  // Writes the send buffer as an application would: device and managed memory by a kernel.
  void rewrite();

  void prepare(const Trial& trial);
  std::optional<std::string> inspect(const Trial& trial);

 private:
  struct Block {
    std::unique_ptr<std::byte, std::function<void(std::byte*)>> memory;
    std::size_t bytes = 0;
  };

  [[nodiscard]] bool mirrored() const { return !cpu_can_access(kind_); }
  bool grow(Block& block, MemoryKind kind, std::size_t bytes);
  void copy(std::byte* to, const std::byte* from, std::size_t bytes);
  void wait_for_device();

  MemoryKind kind_;
  Device* device_;
  std::size_t send_size_ = 0;
  std::size_t receive_size_ = 0;
  float next_value_ = 1;
  Block send_;
  Block receive_;
  Block send_mirror_;
  Block receive_mirror_;
  Block kernel_source_;
};

}  // namespace trimtab
