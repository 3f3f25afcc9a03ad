#include "tuner/fit.hpp"

#include <algorithm>

namespace trimtab {
namespace {

constexpr double cost_of_a_change = 0.03;

struct Path {
  double cost = 0;
  std::vector<std::string> candidates;  // one for each size so far
};

}  // namespace

double handicapped(const std::string& candidate, double score) {
  return candidate == default_candidate ? score - winning_margin / 2 : score;
}

std::vector<Stretch> fit_stretches(const std::map<std::size_t, Scores>& swept) {
  Path cheapest;
  std::map<std::string, Path> ending_in;
  for (const auto& [bytes, scores] : swept) {
    std::map<std::string, Path> extended;
    for (const auto& [candidate, score] : scores) {
      Path path{cheapest.cost + cost_of_a_change, cheapest.candidates};
      if (const auto same = ending_in.find(candidate); same != ending_in.end() && same->second.cost <= path.cost) {
        path = same->second;
      }
      path.cost += handicapped(candidate, score);
      path.candidates.push_back(candidate);
      extended[candidate] = std::move(path);
    }
    ending_in = std::move(extended);
    cheapest = std::ranges::min_element(ending_in, {}, [](const auto& entry) { return entry.second.cost; })->second;
  }

  std::vector<Stretch> stretches;
  auto candidate = cheapest.candidates.begin();
  for (const auto& [bytes, scores] : swept) {
    if (stretches.empty() || stretches.back().candidate != *candidate) {
      stretches.push_back({*candidate, {.min = stretches.empty() ? 0 : stretches.back().bytes.max + 1}});
    }
    stretches.back().bytes.max = bytes;
    stretches.back().duels.try_emplace(bytes);
    ++candidate;
  }
  if (!stretches.empty()) stretches.back().bytes.max = Range::unbounded;
  return stretches;
}

}  // namespace trimtab
