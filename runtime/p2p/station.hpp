#pragma once

#include "memory/device.hpp"
#include "memory/pool.hpp"
#include "p2p/batcher.hpp"
#include "p2p/gate.hpp"
#include "transport/ipc.hpp"
#include "transport/node.hpp"
#include "transport/staging.hpp"
#include "transport/wire.hpp"

namespace trimtab {

// What all of a process's messages share. One thread at a time uses it. A pointer is null for what the process lacks.
struct Station {
  Wire& wire;
  Pool& pool;
  int rank;  // of MPI_COMM_WORLD
  Driver* driver;
  Node* node;
  Ipc* ipc;
  Staging* staging;
  Gate gate;
  Batcher batcher;
};

}  // namespace trimtab
