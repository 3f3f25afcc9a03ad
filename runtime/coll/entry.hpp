// How to run an algorithm of the catalogue.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "coll/call.hpp"
#include "p2p/protocols.hpp"
#include "transport/team.hpp"

namespace trimtab {

enum class Substrate : std::uint8_t {
  host,          // packed buffers that the CPU can reach; others are staged
  gpu,           // packed buffers that peers can map; others are staged
  native,        // Open MPI's collective
  native_exact,  // the same, with trimtab's reduction loop as the operation
};

struct Entry {
  Substrate substrate = Substrate::host;
  Task (*run)(Team& team, const Call& call) = nullptr;  // null for the native substrates
  // An in-place call gets a copy of its input, because the algorithm overwrites what it still reads, or might withdraw
  // after it has written.
  bool separate_input = false;
  // For a reduction that needs a lease: the algorithm that folds in the same order, and needs none when its chunks fit
  // the flag's payload. It is slow, but the result's bits then do not depend on whether there was room.
  std::string_view same_bits;
  Protocol protocol;  // all that counts for p2p
};

const Entry& entry(std::size_t algorithm);

}  // namespace trimtab
