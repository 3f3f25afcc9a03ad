#include "tuner/schedule.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/error.hpp"

namespace trimtab {
namespace {

// Assumed until a launch has been timed.
constexpr double host_launch_seconds = 0.5;
constexpr double gpu_launch_seconds = 2;

constexpr double most_spent_launching = 0.5;
constexpr double fewest_launches = 3;
// Kept in hand for the last job's end, and for a cell that takes longer than predicted.
constexpr double reserve = 0.02;
constexpr double part_of_a_launch_that_ends_it = 0.3;

constexpr std::array<double, 3> weight_of_phase{0.62, 0.13, 0.12};

}  // namespace

std::string JobGroup::title() const { return fmt::format("{} memory at {} ranks", gpu ? "GPU" : "host", ranks); }

Schedule::Schedule(std::vector<JobGroup> groups, double budget_seconds, Clock now)
    : groups_{std::move(groups)},
      now_{std::move(now)},
      budget_seconds_{budget_seconds},
      end_{now_() + budget_seconds},
      measured_launch_seconds_(groups_.size()) {
  double cheapest_launch_seconds = gpu_launch_seconds;
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    for (const Phase phase : {Phase::sweep, Phase::confirm, Phase::confirm}) pending_.push_back({group, phase});
    cheapest_launch_seconds = std::min(cheapest_launch_seconds, launch_seconds(group));
  }
  for (std::size_t group = 0; group < groups_.size(); ++group) pending_.push_back({group, Phase::verify});

  const double least_seconds = fewest_launches * cheapest_launch_seconds / most_spent_launching;
  if (budget_seconds < least_seconds) {
    throw Error{Fault::bad_input,
                "a budget of {:g}s is too short to start the jobs that tuning needs; give at least {:g}s",
                budget_seconds, least_seconds};
  }
}

std::optional<Step> Schedule::next() {
  while (spent_launching_seconds_ + pending_launch_seconds() > most_spent_launching * budget_seconds_ && economise()) {
  }
  while (!pending_.empty()) {
    const Step step = pending_.front();
    pending_.pop_front();
    if (seconds_left() > launch_seconds(step.group)) return step;
    constexpr std::array<std::string_view, 3> tasks{"the tuning", "a confirming launch", "the final measurement"};
    left_out_.push_back(
        fmt::format("{} of {}", tasks.at(static_cast<std::size_t>(step.phase)), groups_[step.group].title()));
    if (step.phase == Phase::sweep) cancel(step.group);
  }
  return {};
}

double Schedule::deadline(const Step& step) const {
  double weights = weight(step);
  for (const Step& later : pending_) weights += weight(later);
  const double spare_seconds =
      seconds_left() - reserve * budget_seconds_ - part_of_a_launch_that_ends_it * launch_seconds(step.group);
  // Launches far slower than assumed must not leave this one with nothing: later ones are dropped instead.
  const double measuring_seconds = std::max(spare_seconds - pending_launch_seconds(), spare_seconds / 4);
  return now_() + measuring_seconds * weight(step) / weights;
}

void Schedule::record_launch(const Step& step, double seconds) {
  measured_launch_seconds_[step.group] = seconds;
  spent_launching_seconds_ += seconds;
}

void Schedule::cancel(std::size_t group) {
  std::erase_if(pending_, [&](const Step& step) { return step.group == group; });
}

// A group that has not been launched is taken to be like the last of its kind that has.
double Schedule::launch_seconds(std::size_t group) const {
  double seconds = groups_[group].gpu ? gpu_launch_seconds : host_launch_seconds;
  for (std::size_t other = 0; other <= group; ++other) {
    if (groups_[other].gpu == groups_[group].gpu) seconds = measured_launch_seconds_[other].value_or(seconds);
  }
  return seconds;
}

double Schedule::pending_launch_seconds() const {
  double seconds = 0;
  for (const Step& step : pending_) seconds += launch_seconds(step.group);
  return seconds;
}

double Schedule::weight(const Step& step) const {
  const bool does_the_work_of_two = step.phase == Phase::confirm && !confirms_twice_;
  return groups_[step.group].work * weight_of_phase.at(static_cast<std::size_t>(step.phase)) *
         (does_the_work_of_two ? 1.5 : 1);
}

bool Schedule::economise() {
  const auto repeats = [](const Step& first, const Step& second) {
    return first.group == second.group && first.phase == second.phase;
  };
  if (const auto repeated = std::ranges::unique(pending_, repeats); !repeated.empty()) {
    pending_.erase(repeated.begin(), repeated.end());
    confirms_twice_ = false;
    left_out_.emplace_back("the second confirming launches");
    return true;
  }

  // Of the groups not yet begun, the dearest to launch goes, and among equals the one with the least work.
  const auto dispensability = [&](const Step& step) {
    return std::tuple{step.phase == Phase::sweep, launch_seconds(step.group), -groups_[step.group].work};
  };
  if (std::ranges::count(pending_, Phase::verify, &Step::phase) < 2) return false;
  const Step dropped = *std::ranges::max_element(pending_, {}, dispensability);
  if (dropped.phase != Phase::sweep) return false;
  left_out_.push_back("the tuning of " + groups_[dropped.group].title());
  cancel(dropped.group);
  return true;
}

}  // namespace trimtab
