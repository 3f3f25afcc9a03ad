#pragma once

#include <mpi.h>

#include <optional>

#include "api/errors.hpp"
#include "api/p2p/arrivals.hpp"
#include "api/p2p/matching.hpp"
#include "api/p2p/message.hpp"
#include "api/p2p/office.hpp"
#include "core/task.hpp"

namespace trimtab {

// What a receive's status says.
struct Delivery {
  int source = MPI_ANY_SOURCE;
  int tag = MPI_ANY_TAG;
  std::size_t bytes = 0;
  bool cancelled = false;

  // Leaves MPI_ERROR alone.
  void write(MPI_Status* status) const;
};

struct Receive {
  Message message;
  std::optional<Arrival> arrival;  // if it is matched from the start
  Matching* unmatched = nullptr;   // set while it can be cancelled
};

// Is posted at its first step, and releases the sender whatever fails.
Task receive_message(Office& office, Receive& receive, Delivery& delivery, Failure& failure);

// An addressed, blocking receive into contiguous host memory, which Open MPI can mostly do alone. Returns MPI's status,
// or none if receive_message must do the rest. Needs no lock.
std::optional<int> receive_straight(Office& office, Receive& receive, MPI_Status* status);

}  // namespace trimtab
