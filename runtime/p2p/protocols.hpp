// The protocols by which a receiver fetches a message, and the sender's parts in them.
//
// A receiver's function may throw a Withdrawal while the sender awaits an order, and the next protocol is then tried. A
// sender's function may throw one before it has answered.
#pragma once

#include <cstdint>

#include "core/task.hpp"

namespace trimtab {

struct Rendezvous;

// How data gets into the message on the application's communicator, and out of it.
enum class Carriage : std::uint8_t { none, by_copy, by_kernel, native };

struct Protocol {
  Carriage carriage = Carriage::none;
  Task (*fetch)(Rendezvous& call) = nullptr;  // null for those that only carry
};

Task fetch_by_cma(Rendezvous& call);
Task fetch_by_ipc_get(Rendezvous& call);
Task fetch_by_ipc_put(Rendezvous& call);
Task fetch_by_ipc_leader(Rendezvous& call);
Task fetch_by_ipc_bounce(Rendezvous& call);
Task fetch_by_shared_pipeline(Rendezvous& call);
Task fetch_by_pipeline(Rendezvous& call);
Task fetch_compressed(Rendezvous& call);
Task fetch_managed(Rendezvous& call);
Task fetch_natively(Rendezvous& call);

Task put_by_ipc(Rendezvous& call);
Task feed_device_ring(Rendezvous& call);
Task feed_shared_ring(Rendezvous& call);
Task feed_pipeline(Rendezvous& call);

}  // namespace trimtab
