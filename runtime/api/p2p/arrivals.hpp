// Messages that have been taken from Open MPI's matching, and that no receive has yet.
//
// To learn the true size of a descriptor that it has found, a probe must take it. So that nothing overtakes, it takes
// that sender's earlier messages too. All are kept here in order, and receives and probes look here first.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <deque>
#include <map>
#include <optional>

#include "api/holds.hpp"
#include "api/p2p/mpi_wire.hpp"
#include "api/peers.hpp"
#include "p2p/notes.hpp"

namespace trimtab {

struct Arrival {
  Envelope envelope;
  std::size_t bytes = 0;
  MPI_Message message = MPI_MESSAGE_NULL;  // the payload, still with Open MPI, unless there is an offer
  std::optional<Offer> offer;
  std::uint64_t number = 0;  // how many were kept before it
};

Offer read_offer(const std::byte* descriptor);

// For use under the lock. What Open MPI refuses is thrown as MpiFailure.
class Arrivals {
 public:
  Arrivals(MPI_Comm private_comm, Holds<MPI_Comm>& holds) : private_comm_{private_comm}, holds_{holds} {}

  bool keeps(const Envelope& wanted) { return !kept_.empty() && find(wanted) != kept_.end(); }
  // The earliest message kept here that matches.
  std::optional<Arrival> take(const Envelope& wanted);

  // These two also ask Open MPI. The second takes the message out of matching, and gives it a handle for the program.
  std::optional<Arrival> probe(const Peers& peers, const Envelope& wanted);
  std::optional<Arrival> match(const Peers& peers, const Envelope& wanted);

  // What match() gave this handle to; null if it gave it to none.
  [[nodiscard]] const Arrival* matched(MPI_Message handle) const;
  // The communicator is held until this has been dropped.
  struct Matched {
    Arrival arrival;
    Holds<MPI_Comm>::Hold hold;
  };
  Matched redeem(MPI_Message handle);

  [[nodiscard]] std::uint64_t kept_so_far() const { return kept_so_far_; }
  // Drops those of a communicator that are among the first `count` ever kept.
  void forget(MPI_Comm comm, std::uint64_t count);

 private:
  std::deque<Arrival>::iterator find(const Envelope& wanted);

  MPI_Comm private_comm_;
  Holds<MPI_Comm>& holds_;
  std::deque<Arrival> kept_;
  std::uint64_t kept_so_far_ = 0;
  std::map<MPI_Message, Matched> matched_;
};

}  // namespace trimtab
