// A second process on the same GPU, since none may open its own IPC handles.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>

#include "core/descriptor.hpp"
#include "memory/device.hpp"

namespace trimtab::gpu_bench {

// As Device::export_memory and Device::open, but these throw Fault::cannot_run if refused.
IpcHandle exported(Device& device, const Allocation& allocation);
std::byte* opened(Device& device, const IpcHandle& handle);

// It leaves the GPU alone until first asked. What it cannot do throws Fault::cannot_run here.
class Partner {
 public:
  // Forks, so it must come before this process starts the GPU.
  Partner();
  Partner(const Partner&) = delete;
  Partner& operator=(const Partner&) = delete;
  ~Partner();

  // Device memory of its own that holds noise(bytes, seed), in place of what it offered before.
  IpcHandle offer(std::size_t bytes, std::uint64_t seed);
  // Whether it finds noise(bytes, seed) in the memory that it offered, or behind a handle of ours.
  bool finds_in_offer(std::size_t bytes, std::uint64_t seed);
  bool finds_behind(const IpcHandle& handle, std::size_t bytes, std::uint64_t seed);

 private:
  struct Question;
  struct Answer;
  class Server;

  Answer ask(const Question& question);

  Descriptor socket_;
  pid_t process_ = -1;
};

}  // namespace trimtab::gpu_bench
