#include "tuner/sweep.hpp"

#include <algorithm>
#include <set>

#include "core/text.hpp"
#include "tuner/contest.hpp"

namespace trimtab {
namespace {

// Multiples of the best predicted time. Within the first, an algorithm is tried however short the time is; within the
// second, an untried value of a parameter comes before other combinations.
constexpr double contending_ratio = 2;
constexpr double plausible_ratio = 3;

// The algorithm's name, then each parameter with its value.
std::vector<std::string> traits_of(const std::string& candidate) {
  const std::vector<std::string_view> parts = split(candidate, ':');
  std::vector<std::string> traits;
  traits.reserve(parts.size());
  for (const std::string_view part : parts) traits.push_back(std::string{parts.front()}.append(part));
  return traits;
}

// Whether the candidate was passed over as unable to run at the nearest smaller size that was swept.
bool ran_out(const Series& series, const std::string& candidate, std::size_t bytes) {
  const auto above = series.swept.lower_bound(bytes);
  return above != series.swept.begin() && !std::prev(above)->second.contains(candidate);
}

std::vector<std::string> choose_entrants(const Probe& probe, double seconds) {
  const Series& series = *probe.series;
  const auto predicted = [&](const std::string& candidate) { return series.predicted_seconds(candidate, probe.bytes); };
  std::vector<std::string> waiting = series.candidates;
  std::ranges::stable_sort(waiting, {}, predicted);
  const auto leader = std::ranges::find_if_not(
      waiting, [&](const std::string& candidate) { return ran_out(series, candidate, probe.bytes); });
  const double best_seconds = predicted(leader == waiting.end() ? waiting.back() : *leader);

  std::vector<std::string> entrants;
  std::set<std::string> covered;
  const auto admit_each = [&](const auto& deserves) {
    for (const std::string& candidate : waiting) {
      if (std::ranges::count(entrants, candidate) > 0 || !deserves(candidate)) continue;
      entrants.push_back(candidate);
      for (const std::string& trait : traits_of(candidate)) covered.insert(trait);
      // One that has never run is likely to be refused again, which takes no time.
      if (predicted(candidate) > 0) seconds -= least_seconds(probe, {candidate});
    }
  };
  const auto is_new = [&](const std::string& trait) { return !covered.contains(trait); };
  const auto fits = [&](const std::string& candidate) { return least_seconds(probe, {candidate}) <= seconds; };
  admit_each([&](const std::string& candidate) {
    return predicted(candidate) <= contending_ratio * best_seconds && is_new(traits_of(candidate).front());
  });
  admit_each([&](const std::string& candidate) {
    return predicted(candidate) <= plausible_ratio * best_seconds && fits(candidate) &&
           std::ranges::any_of(traits_of(candidate), is_new);
  });
  admit_each(fits);
  return entrants;
}

// The time of a large cell is predicted from the sizes below it. Where the series has none that show the cost of a
// byte, this times one.
void scout(const Stint& stint, Series& series) {
  constexpr std::size_t telling_bytes = mebibyte;
  const auto next = std::ranges::lower_bound(series.sizes, telling_bytes / 4);
  if (next == series.sizes.end() || *next <= 4 * telling_bytes || stint.now() >= stint.deadline) return;
  std::vector<std::string> everyone = series.candidates;
  everyone.emplace_back(open_mpi_candidate);
  stint.measure(series, {series.cell(telling_bytes), everyone, Reuse::rewritten, {.min_samples = 1}});
}

}  // namespace

std::size_t sweep(const Stint& stint, std::span<Series> all_series) {
  for (Series& series : all_series) scout(stint, series);
  std::vector<Probe> probes;
  for (Series& series : all_series) std::ranges::copy(probes_at(series, series.sizes), std::back_inserter(probes));
  return share_time(stint, probes, [&](const Probe& probe, double seconds) {
    const std::optional<Contest> contest = hold_contest(stint, probe, choose_entrants(probe, seconds), seconds);
    if (!contest || contest->scores.empty()) return false;
    probe.series->swept[probe.bytes] = contest->scores;
    return true;
  });
}

}  // namespace trimtab
