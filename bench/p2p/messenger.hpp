#pragma once

#include <mpi.h>

#include "api/point_to_point.hpp"
#include "bench/harness/buffers.hpp"

namespace trimtab {

// One rank's part in the traffic of a cell.
struct Messenger {
  Cell cell;
  MPI_Comm comm = MPI_COMM_NULL;  // returns its errors
  int partner = -1;               // -1 for a rank that only waits
  bool is_first = false;
  Buffers* source = nullptr;
  Buffers* destination = nullptr;

  [[nodiscard]] bool sends() const { return partner >= 0 && (is_first || is_two_way()); }
  [[nodiscard]] bool receives() const { return partner >= 0 && (!is_first || is_two_way()); }
  [[nodiscard]] bool is_two_way() const {
    return cell.load.traffic == Traffic::latency || cell.load.traffic == Traffic::bibandwidth;
  }

  // Makes one call: through `layer`, or if that is null through plain Open MPI, staging each message by hand. Goes on
  // after an error, since the partner does, and returns the first.
  [[nodiscard]] int exchange(PointToPoint* layer) const;
};

}  // namespace trimtab
