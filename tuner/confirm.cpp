#include "tuner/confirm.hpp"

#include <algorithm>
#include <cstdint>

#include "bench/harness/statistics.hpp"
#include "tuner/contest.hpp"
#include "tuner/crossover.hpp"

namespace trimtab {
namespace {

enum class Verdict : std::uint8_t { lost, even, won };

Verdict verdict_of(const std::vector<Duel>& duels) {
  double lead = 0;
  for (const Duel& duel : duels) lead += duel.lead / static_cast<double>(duels.size());
  if (lead < -winning_margin) return Verdict::lost;
  const bool always_ahead = std::ranges::all_of(duels, [](const Duel& duel) { return duel.lead > 0; });
  return always_ahead && lead >= winning_margin ? Verdict::won : Verdict::even;
}

bool may_still_win(const Stretch& stretch) {
  return stretch.candidate != default_candidate && std::ranges::any_of(stretch.duels, [](const auto& at_size) {
           return std::ranges::all_of(at_size.second, [](const Duel& duel) { return duel.lead > 0; });
         });
}

struct Mark {
  std::size_t bytes;
  Verdict verdict;
  const std::vector<Duel>* duels;
};

// A loss stands after one launch; anything else needs them all.
std::vector<Mark> marks_of(const Stretch& stretch, std::size_t launches) {
  std::vector<Mark> marks;
  for (const auto& [bytes, duels] : stretch.duels) {
    const Verdict verdict = verdict_of(duels);
    if (!duels.empty() && (duels.size() == launches || verdict != Verdict::won))
      marks.push_back({bytes, verdict, &duels});
  }
  return marks;
}

// From the first to the last win of marks[first..last]. It reaches up to a neighbouring size where the two were even,
// since nothing is lost on that side, but only halfway to one where the candidate lost.
Win win_between(const Stretch& stretch, const std::vector<Mark>& marks, std::size_t first, std::size_t last) {
  Win win{stretch.candidate, stretch.bytes};
  if (first > 0) {
    const Mark& before = marks[first - 1];
    win.bytes.min =
        1 + (before.verdict == Verdict::even ? before.bytes : size_between(before.bytes, marks[first].bytes));
  }
  if (last + 1 < marks.size()) {
    const Mark& after = marks[last + 1];
    win.bytes.max = after.verdict == Verdict::even ? after.bytes - 1 : size_between(marks[last].bytes, after.bytes);
  }
  std::vector<double> gains;
  for (std::size_t index = first; index <= last; ++index) {
    for (const Duel& duel : *marks[index].duels) gains.push_back(duel.gain);
  }
  win.gain = geometric_mean(gains);
  return win;
}

}  // namespace

bool has_challengers(std::span<const Series> all_series) {
  return std::ranges::any_of(all_series,
                             [](const Series& series) { return std::ranges::any_of(series.stretches, may_still_win); });
}

bool has_duels(std::span<const Series> all_series) {
  for (const Series& series : all_series) {
    for (const Stretch& stretch : series.stretches) {
      if (std::ranges::any_of(stretch.duels, [](const auto& at_size) { return !at_size.second.empty(); })) return true;
    }
  }
  return false;
}

std::size_t hold_duels(const Stint& stint, std::span<Series> all_series, std::size_t launch) {
  std::vector<Probe> probes;
  for (Series& series : all_series) {
    for (const Stretch& stretch : series.stretches) {
      if (!may_still_win(stretch)) continue;
      std::vector<std::size_t> sizes;
      for (const auto& [bytes, duels] : stretch.duels) {
        if (duels.size() == launch) sizes.push_back(bytes);
      }
      std::ranges::copy(probes_at(series, sizes), std::back_inserter(probes));
    }
  }
  const std::string incumbent{default_candidate};
  return share_time(stint, probes, [&](const Probe& probe, double seconds) {
    Stretch& stretch = *std::ranges::find_if(probe.series->stretches,
                                             [&](const Stretch& each) { return each.duels.contains(probe.bytes); });
    const std::optional<Contest> contest = hold_contest(stint, probe, {stretch.candidate, incumbent}, seconds);
    if (!contest || contest->scores.size() < 2) return false;
    stretch.duels[probe.bytes].push_back(
        {.lead = contest->scores.at(incumbent) - contest->scores.at(stretch.candidate),
         .gain = contest->rewritten_us.at(incumbent) / contest->rewritten_us.at(stretch.candidate)});
    return true;
  });
}

std::vector<Win> confirmed_wins(const Series& series, std::size_t launches) {
  std::vector<Win> wins;
  for (const Stretch& stretch : series.stretches) {
    const std::vector<Mark> marks = marks_of(stretch, launches);
    for (std::size_t first = 0; first < marks.size(); ++first) {
      if (marks[first].verdict != Verdict::won) continue;
      std::size_t last = first;
      for (std::size_t next = first; next < marks.size() && marks[next].verdict != Verdict::lost; ++next) {
        if (marks[next].verdict == Verdict::won) last = next;
      }
      wins.push_back(win_between(stretch, marks, first, last));
      first = last;
    }
  }
  return wins;
}

}  // namespace trimtab
