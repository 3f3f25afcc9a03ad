// The work behind one call or one request: a send, a receive, or one of each.
#pragma once

#include <mpi.h>

#include <atomic>
#include <optional>

#include "api/errors.hpp"
#include "api/p2p/engine.hpp"
#include "api/p2p/message.hpp"
#include "api/p2p/office.hpp"
#include "api/p2p/receiving.hpp"

namespace trimtab {

class Exchange : public EngineJob {
 public:
  explicit Exchange(Office& office) : office_{office} {}

  // The messages must have been addressed.
  void start();
  // Starts, waits, and raises any failure. Returns MPI's status.
  int run(MPI_Status* status);
  // Has the send read from a copy of its buffer, made now.
  void copy_outgoing();
  // Under the lock. Only a receive that has no message yet gives way.
  void cancel();

  void end(std::exception_ptr unexpected) noexcept override;
  [[nodiscard]] int raise() const { return office_.raise(message().call.comm, *message().peers, failure); }
  [[nodiscard]] bool is_done() const { return done_.load(std::memory_order_acquire); }
  // One of the two; they have the same communicator.
  [[nodiscard]] const Message& message() const { return outgoing ? *outgoing : incoming->message; }

  std::optional<Message> outgoing;
  SendMode mode = SendMode::standard;  // a buffered send reads from a copy
  std::optional<Receive> incoming;
  Delivery delivery;
  Failure failure;

 protected:
  Office& office_;

 private:
  Scratch copy_;
  std::atomic<bool> done_ = false;  // its release store follows the delivery and the failure
};

// Waits until `condition()` holds, with all messages moving meanwhile.
template <typename Condition>
void advance_until(Office& office, const Condition& condition) {
  const auto waiting = [&]() -> Task {
    for (bool holds = condition(); !holds;) {
      co_await Until{[&] {
        const bool moved = office.engine.advance();
        holds = condition();
        return moved || holds;
      }};
    }
  };
  office.world.complete(waiting());
}

// Until every send has its message with Open MPI, which waits for no peer.
inline void post_sends(Office& office) {
  if (!office.outbox.empty()) advance_until(office, [&] { return office.outbox.empty(); });
}

// Runs a task that uses the station to its end, and throws what it throws.
void run_locally(Office& office, Task task);

}  // namespace trimtab
