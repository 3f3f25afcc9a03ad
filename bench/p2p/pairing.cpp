#include "bench/p2p/pairing.hpp"

namespace trimtab {
namespace {

Locality locality_between(const Seat& one, const Seat& other, const Cell& cell) {
  if (one.node != other.node) return Locality::remote;
  return one.gpu != 0 && one.gpu == other.gpu && can_lie(cell.memory, cell.to, Locality::gpu) ? Locality::gpu
                                                                                              : Locality::node;
}

}  // namespace

std::vector<Pair> pairs_for(const Cell& cell, std::span<const Seat> seats) {
  std::vector<Pair> pairs;
  std::vector<bool> taken(seats.size());
  for (std::size_t first = 0; first < seats.size(); ++first) {
    for (std::size_t second = first + 1; second < seats.size() && !taken[first]; ++second) {
      if (taken[second] || locality_between(seats[first], seats[second], cell) != cell.peer) continue;
      taken[first] = taken[second] = true;
      pairs.push_back({static_cast<int>(first), static_cast<int>(second)});
      if (cell.load.traffic != Traffic::rate) return pairs;
    }
  }
  return pairs;
}

std::vector<Locality> localities_among(std::span<const Seat> seats) {
  std::vector<Locality> localities;
  for (const Locality peer : all_localities) {
    const Cell cell{.op = Operation::p2p, .memory = MemoryKind::device, .to = MemoryKind::device, .peer = peer};
    if (!pairs_for(cell, seats).empty()) localities.push_back(peer);
  }
  return localities;
}

}  // namespace trimtab
