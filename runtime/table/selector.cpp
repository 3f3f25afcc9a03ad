#include "table/selector.hpp"

namespace trimtab {

bool Selector::Entry::matches_the_rest(const Problem& problem) const {
  return ranks_per_gpu.contains(static_cast<std::size_t>(problem.ranks_per_gpu)) &&
         mps.value_or(problem.mps) == problem.mps && gaps.value_or(problem.gaps) == problem.gaps &&
         (destinations & destination_bit(problem.to, problem.peer)) != 0;
}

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
    const bool asks_only_bytes =
        rule.ranks_per_gpu == Range{} && !rule.mps && !rule.gaps && rule.to.empty() && rule.peer.empty();
    for (const MemoryKind memory : all_memory_kinds) {
      if (!admits(rule.memory, memory)) continue;
      entries_[static_cast<std::size_t>(rule.op)][static_cast<std::size_t>(memory)].push_back(
          {rule.bytes, rule.ranks_per_gpu, rule.mps, rule.gaps, static_cast<std::uint16_t>(destinations), rule.choice,
           index, asks_only_bytes});
    }
  }
}

}  // namespace trimtab
