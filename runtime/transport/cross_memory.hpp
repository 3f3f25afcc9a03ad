// Copies straight between two processes' own memory.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <utility>
#include <vector>

namespace trimtab {

// A peer is a rank within the node. Both copies return false, with errno set, when the system refuses.
class CrossMemory {
 public:
  virtual ~CrossMemory() = default;
  virtual bool read(int peer, std::byte* to, const std::byte* remote, std::size_t bytes) = 0;
  virtual bool write(int peer, std::byte* remote, const std::byte* from, std::size_t bytes) = 0;
};

// Linux's cross-memory attach.
class ProcessMemory final : public CrossMemory {
 public:
  explicit ProcessMemory(std::vector<pid_t> processes) : processes_{std::move(processes)} {}

  bool read(int peer, std::byte* to, const std::byte* remote, std::size_t bytes) override;
  bool write(int peer, std::byte* remote, const std::byte* from, std::size_t bytes) override;

 private:
  std::vector<pid_t> processes_;
};

}  // namespace trimtab
