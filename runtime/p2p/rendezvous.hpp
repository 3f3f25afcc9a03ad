// A message whose Offer has been matched, as either end sees it. The receiver leads.
#pragma once

#include <cstddef>

#include "core/catalogue.hpp"
#include "core/task.hpp"
#include "p2p/endpoint.hpp"
#include "p2p/line.hpp"
#include "p2p/notes.hpp"
#include "p2p/station.hpp"

namespace trimtab {

struct Rendezvous {
  Station& station;
  Endpoint& own;
  Parcel parcel;  // the buffer as the MPI library would take it
  const Offer& offer;
  Line line;
  Order order;

  // The rest is the receiver's.
  Party receiver;
  bool on_one_node = false;
  Parameters parameters;
  bool sender_awaits_order = true;

  // What the parameters come to for a message of this size.
  [[nodiscard]] Geometry wanted_geometry() const;
  Task give_order(Order::Duty duty);
  // Awaits the sender's first answer to an order, and throws a Withdrawal if that is a refusal.
  Task await_consent(Answer& answer);
  // Notes a failure that the sender reports.
  void heed(const Answer& answer);
};

// The sender's side: carries out orders until one has ended the message.
Task follow_orders(Rendezvous& call);

// Tells the user, once per node, of what a rank was short of.
void report_shortage(const Station& station, const Withdrawal& withdrawal);

// Makes `geometry` smaller until take(its bytes) succeeds. False if not even the smallest will do.
template <typename Take>
bool shrink_until(Geometry& geometry, const Take& take) {
  constexpr std::size_t shortest_chunk_bytes = 16 * 1024;
  while (!take(geometry.bytes())) {
    if (geometry.chunk_bytes > shortest_chunk_bytes) {
      geometry.chunk_bytes = round_up(geometry.chunk_bytes / 2, cache_line_bytes);
    } else if (geometry.depth > 1) {
      geometry.depth /= 2;
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace trimtab
