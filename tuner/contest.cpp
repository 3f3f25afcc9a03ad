#include "tuner/contest.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "bench/harness/sampler.hpp"
#include "bench/harness/statistics.hpp"

namespace trimtab {
namespace {

// The most that speed back to back adds to a score, and so the width of a tie.
constexpr double tie_width = 0.08;
// Plain Open MPI may be this far ahead of a candidate. Beyond that the penalty rises steeply.
constexpr double tolerated_deficit = 0.03;
constexpr double penalty_per_deficit = 20;
// Open MPI is not timed where it is expected to be this many times slower, unless it costs next to nothing.
constexpr double hopeless_ratio = 4;
constexpr double negligible_seconds = 1e-3;

constexpr double tolerated_cost_of_compression = 0.05;

constexpr double rewritten_part = 0.65;
constexpr std::size_t most_finalists = 5;

using Times = std::map<std::string, double>;

double least_of(const Times& times) { return std::ranges::min(std::views::values(times)); }

bool compresses(std::string_view candidate) { return candidate.starts_with("compressed"); }

double penalty_for(double time_us, double plain_us) {
  return penalty_per_deficit * std::max(0.0, std::log(time_us / plain_us) - tolerated_deficit);
}

class Judge {
 public:
  Judge(const Stint& stint, const Probe& probe) : stint_{stint}, probe_{probe} {}

  Contest judge(const std::vector<std::string>& candidates, double seconds) {
    const double end = stint_.now() + seconds;
    const double sampling_seconds = seconds - least_seconds(probe_, candidates) / 2;
    rewritten_us_ = time(candidates, Reuse::rewritten, rewritten_part * sampling_seconds);
    if (rewritten_us_.empty()) return {};
    try_compression_on_random_data((1 - rewritten_part) * sampling_seconds);

    // A second group is needed only if the first turns out slow back to back.
    for (int group = 0; group < 2 && rewritten_us_.size() > 1; ++group) {
      std::vector<std::string> finalists = next_finalists();
      if (finalists.empty()) break;
      if (!unchanged_us_.contains(plain_) && open_mpi_is_a_threat(least_of(rewritten_us_) * 1e-6))
        finalists.push_back(plain_);
      if (finalists.size() + unchanged_us_.size() == 1) break;
      const double seconds_left = std::min(end - stint_.now(), (1 - rewritten_part) * seconds);
      unchanged_us_.merge(time(finalists, Reuse::unchanged, seconds_left));
      // Whoever profits from a penalty must not be further behind Open MPI on rewritten buffers.
      const auto is_penalised = [&](const std::string& candidate) { return back_to_back_penalty(candidate) > 0; };
      if (plain_rewritten_us_.empty() && std::ranges::any_of(std::views::keys(unchanged_us_), is_penalised)) {
        plain_rewritten_us_ = time({plain_}, Reuse::rewritten, 0);
      }
    }

    Contest contest{scores(), rewritten_us_};
    if (contest.scores.contains(twin_of_default_)) {
      contest.scores[std::string{default_candidate}] = contest.scores[twin_of_default_];
      contest.rewritten_us[std::string{default_candidate}] = contest.rewritten_us[twin_of_default_];
    }
    return contest;
  }

  [[nodiscard]] bool open_mpi_is_a_threat(double best_seconds) const {
    return probe_.series->predicted_seconds(plain_, probe_.bytes) <
           std::max(negligible_seconds, hopeless_ratio * best_seconds);
  }

 private:
  // If the default turns out to run another of the candidates, the two count as one: noise must not separate them.
  Times time(const std::vector<std::string>& candidates, Reuse reuse, double seconds,
             Payload payload = Payload::smooth) {
    Cell cell = probe_.series->cell(probe_.bytes);
    cell.load.payload = payload;
    const Effort effort{.seconds = seconds, .drop_losers = true};
    Reply reply = stint_.measure(*probe_.series, {cell, candidates, reuse, effort});
    correct_for_drift(reply.timings);
    for (const Timing& timing : reply.timings) {
      if (timing.candidate == default_candidate && std::ranges::count(candidates, timing.ran) > 0) {
        twin_of_default_ = timing.ran;
      }
    }
    std::map<std::string, std::vector<double>> samples_us;
    for (const Timing& timing : reply.timings) {
      if (timing.status != Status::timed) continue;
      const bool is_twin = timing.candidate == default_candidate && !twin_of_default_.empty();
      std::ranges::copy(timing.samples_us,
                        std::back_inserter(samples_us[is_twin ? twin_of_default_ : timing.candidate]));
    }
    Times times;
    for (const auto& [candidate, samples] : samples_us) {
      const Estimate time_us = estimate(samples);
      times[candidate] = time_us.median;
      if (reuse == Reuse::unchanged) unchanged_low_us_[candidate] = time_us.low;
    }
    return times;
  }

  // A table cannot know the data. Compression that costs much where nothing shrinks is put out of reach of any tie.
  void try_compression_on_random_data(double seconds) {
    Times others = rewritten_us_;
    std::erase_if(others, [](const auto& entry) { return compresses(entry.first); });
    if (others.empty()) return;
    const auto& [rival, rival_us] = *std::ranges::min_element(others, {}, &Times::value_type::second);
    std::vector<std::string> entrants{rival};
    for (const auto& [candidate, time_us] : rewritten_us_) {
      if (compresses(candidate) && std::log(time_us / rival_us) < 2 * tie_width) entrants.push_back(candidate);
    }
    if (entrants.size() == 1) return;
    const Times random_us = time(entrants, Reuse::rewritten, seconds, Payload::random);
    for (const std::string& candidate : std::span{entrants}.subspan(1)) {
      const bool is_cheap = random_us.contains(candidate) && random_us.contains(rival) &&
                            random_us.at(candidate) <= (1 + tolerated_cost_of_compression) * random_us.at(rival);
      if (!is_cheap) rewritten_us_[candidate] = 2 * rival_us;
    }
  }

  // Those not yet timed back to back that could still come out best.
  [[nodiscard]] std::vector<std::string> next_finalists() const {
    const double bar = unchanged_us_.empty() ? std::log(least_of(rewritten_us_)) + 2 * tie_width
                                             : least_of(finalists_scores()) - tie_width;
    std::vector<std::string> finalists;
    for (const auto& [candidate, time_us] : rewritten_us_) {
      if (!unchanged_us_.contains(candidate) && std::log(time_us) < bar) finalists.push_back(candidate);
    }
    // The default goes first, since a tie is settled in its favour.
    std::ranges::sort(finalists, {}, [&](const std::string& candidate) {
      return candidate == default_candidate || candidate == twin_of_default_ ? 0 : rewritten_us_.at(candidate);
    });
    if (unchanged_us_.empty() && finalists.size() > most_finalists) finalists.resize(most_finalists);
    return finalists;
  }

  // By the low end of its interval, so that noise penalises nobody.
  [[nodiscard]] double back_to_back_penalty(const std::string& candidate) const {
    return unchanged_us_.contains(plain_) ? penalty_for(unchanged_low_us_.at(candidate), unchanged_us_.at(plain_)) : 0;
  }

  [[nodiscard]] Scores finalists_scores() const {
    Times finalists_us = unchanged_us_;
    finalists_us.erase(plain_);
    Scores scores;
    for (const auto& [candidate, time_us] : finalists_us) {
      const double tie_break = std::min(tie_width, std::log(time_us / least_of(finalists_us)) / 2);
      const double rewritten_us = rewritten_us_.at(candidate);
      scores[candidate] = std::log(rewritten_us) + tie_break + back_to_back_penalty(candidate);
      if (!plain_rewritten_us_.empty()) scores[candidate] += penalty_for(rewritten_us, plain_rewritten_us_.at(plain_));
    }
    return scores;
  }

  // Whoever was not timed back to back ranks behind the best of those who were.
  [[nodiscard]] Scores scores() const {
    Scores scores = finalists_scores();
    const double best = scores.empty() ? -std::numeric_limits<double>::infinity() : least_of(scores);
    for (const auto& [candidate, time_us] : rewritten_us_) {
      scores.try_emplace(candidate, std::max(std::log(time_us), best) + tie_width / 2);
    }
    return scores;
  }

  const Stint& stint_;
  Probe probe_;
  std::string plain_{open_mpi_candidate};
  std::string twin_of_default_;
  Times rewritten_us_;
  Times plain_rewritten_us_;
  Times unchanged_us_;
  Times unchanged_low_us_;
};

}  // namespace

std::optional<Contest> hold_contest(const Stint& stint, const Probe& probe, const std::vector<std::string>& candidates,
                                    double seconds) {
  Judge judge{stint, probe};
  double best_seconds = std::numeric_limits<double>::infinity();
  for (const std::string& candidate : candidates) {
    const double predicted = probe.series->predicted_seconds(candidate, probe.bytes);
    if (predicted > 0) best_seconds = std::min(best_seconds, predicted);
  }
  std::vector<std::string> everyone = candidates;
  if (judge.open_mpi_is_a_threat(best_seconds)) everyone.emplace_back(open_mpi_candidate);
  if (stint.now() + least_seconds(probe, everyone) > stint.deadline) return {};
  return judge.judge(candidates, seconds);
}

}  // namespace trimtab
