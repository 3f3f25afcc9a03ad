#include "p2p/batcher.hpp"

namespace trimtab {

Task Batcher::run(Device& device, Transfer transfer) {
  Ticket ticket{&device, transfer};
  waiting_.push_back(&ticket);
  co_await Until{[&] { return ticket.fence.has_value(); }};
  try {
    if (!ticket.failure) co_await Until{[&] { return device.reached(*ticket.fence); }};
  } catch (...) {
    ticket.failure = std::current_exception();
  }
  --running_;
  if (ticket.failure) std::rethrow_exception(ticket.failure);
}

void Batcher::flush() {
  while (!waiting_.empty()) {
    Device& device = *waiting_.front()->device;
    Device::Fence fence = 0;
    std::exception_ptr failure;
    try {
      batch_.clear();
      for (const Ticket* const ticket : waiting_) {
        if (ticket->device == &device) batch_.push_back(ticket->transfer);
      }
      device.transfer(batch_);
      fence = device.fence();
    } catch (...) {
      failure = std::current_exception();
    }
    std::erase_if(waiting_, [&](Ticket* ticket) {
      if (ticket->device != &device) return false;
      ticket->fence = fence;
      ticket->failure = failure;
      ++running_;
      return true;
    });
  }
}

}  // namespace trimtab
