#include "table/selector.hpp"

namespace trimtab {

Selector::Selector(std::span<const Rule> rules, const Shape& shape) {
  for (std::size_t index = 0; index < rules.size(); ++index) {
    const Rule& rule = rules[index];
    if (!rule.nodes.contains(static_cast<std::size_t>(shape.nodes)) ||
        !rule.ranks_per_node.contains(static_cast<std::size_t>(shape.ranks_per_node))) {
      continue;
    }
    unsigned destinations = 0;
    for (const MemoryKind to : all_memory_kinds) {
      for (const Locality peer : all_localities) {
        if (admits(rule.to, to) && admits(rule.peer, peer)) destinations |= destination_bit(to, peer);
      }
    }
    for (const MemoryKind memory : all_memory_kinds) {
      if (!admits(rule.memory, memory)) continue;
      entries_[static_cast<std::size_t>(rule.op)][static_cast<std::size_t>(memory)].push_back(
          {rule.bytes, rule.ranks_per_gpu, rule.mps, rule.gaps, static_cast<std::uint16_t>(destinations), rule.choice,
           index});
    }
  }
}

}  // namespace trimtab
