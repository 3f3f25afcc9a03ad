#include "table/selector.hpp"

#include <algorithm>

namespace trimtab {

Selector::Selector(std::span<const Rule> rules, const Shape& shape) {
  for (std::size_t index = 0; index < rules.size(); ++index) {
    const Rule& rule = rules[index];
    if (!rule.nodes.contains(static_cast<std::size_t>(shape.nodes)) ||
        !rule.ranks_per_node.contains(static_cast<std::size_t>(shape.ranks_per_node))) {
      continue;
    }
    for (const MemoryKind memory : all_memory_kinds) {
      if (!rule.memory.empty() && std::ranges::find(rule.memory, memory) == rule.memory.end()) continue;
      entries_[static_cast<std::size_t>(rule.op)][static_cast<std::size_t>(memory)].push_back(
          {rule.bytes, rule.ranks_per_gpu, rule.mps, rule.choice, index});
    }
  }
}

}  // namespace trimtab
