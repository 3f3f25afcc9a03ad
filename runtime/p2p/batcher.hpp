// Gathers the transfers of several messages into one kernel launch.
#pragma once

#include <exception>
#include <optional>
#include <vector>

#include "core/task.hpp"
#include "memory/device.hpp"
#include "memory/transfer.hpp"

namespace trimtab {

class Batcher {
 public:
  // Ends when the transfer is done, which takes a flush first.
  Task run(Device& device, Transfer transfer);

  void flush();
  // A lone message starts at once, while those of a burst wait for each other behind the first.
  void flush_if_idle() {
    if (running_ == 0) flush();
  }

 private:
  struct Ticket {
    Device* device;
    Transfer transfer;
    std::optional<Device::Fence> fence;
    std::exception_ptr failure;
  };

  std::vector<Ticket*> waiting_;
  std::vector<Transfer> batch_;
  int running_ = 0;
};

}  // namespace trimtab
