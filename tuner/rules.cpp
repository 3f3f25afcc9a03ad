#include "tuner/rules.hpp"

#include <algorithm>
#include <cmath>

namespace trimtab {

Range ranks_covered(int ranks, std::span<const int> tuned) {
  const auto place = std::ranges::find(tuned, ranks);
  const int min = place == tuned.begin() ? ranks - ranks / 4 : (place[-1] + ranks) / 2 + 1;
  const int max = place + 1 == tuned.end() ? ranks + ranks / 4 : (ranks + place[1]) / 2;
  return {static_cast<std::size_t>(min), static_cast<std::size_t>(max)};
}

namespace {

Rule conditions_of(const Series& series, std::span<const int> tuned_ranks) {
  if (series.op == Operation::p2p) {
    Rule rule{.op = series.op, .memory = {series.memory}, .to = {series.to}, .peer = {series.peer}};
    rule.gaps = false;  // as measured: packing takes a kernel, which favours other protocols
    if (uses_gpu_memory(series.cell(0))) rule.mps = series.mps;
    return rule;
  }
  Rule rule{.op = series.op,
            .memory = {series.memory},
            .nodes = {1, 1},
            .ranks_per_node = ranks_covered(series.ranks, tuned_ranks)};
  if (series.ranks_per_gpu > 0) {
    rule.ranks_per_gpu = series.ranks_per_gpu == 1 ? Range{1, 1} : Range{.min = 2};
    rule.mps = series.mps;
  }
  return rule;
}

}  // namespace

std::vector<Rule> rules_for(const Series& series, std::span<const Win> wins, std::span<const int> tuned_ranks,
                            Catalogue catalogue) {
  std::vector<Rule> rules;
  for (const Win& win : wins) {
    Rule rule = conditions_of(series, tuned_ranks);
    rule.bytes = win.bytes;
    rule.choice = parse_choice(catalogue, series.op, win.candidate);
    // A sender takes a peer on its node for one on another GPU.
    if (series.peer == Locality::gpu && catalogue[rule.choice.algorithm].carries && series.speaks_for_sender) {
      rule.peer.push_back(Locality::node);
    }
    rule.gain = std::max(0.01, std::round(win.gain * 100) / 100);
    rule.note = std::log(win.gain) < winning_margin ? "faster than the default back to back" : "";
    rules.push_back(rule);
  }
  return rules;
}

}  // namespace trimtab
