// Divides the tuner's budget among its launches.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "bench/harness/clock.hpp"

namespace trimtab {

// Series that can share a launch: those of one rank count, either on host memory or on the GPU's kinds.
struct JobGroup {
  int ranks = 1;
  bool gpu = false;
  double work = 1;  // relative to other groups

  [[nodiscard]] std::string title() const;
};

enum class Phase : std::uint8_t { sweep, confirm, verify };

struct Step {
  std::size_t group = 0;
  Phase phase = Phase::sweep;
};

// Each group gets a sweep and two confirming launches, and after all of those a verifying one. Time that a step does
// not use goes to the later ones. When launching alone would take over half of the budget, groups first lose their
// second confirming launch, and are then left out.
class Schedule {
 public:
  // Throws Fault::bad_input if the budget cannot hold the launches of one group.
  Schedule(std::vector<JobGroup> groups, double budget_seconds, Clock now);

  std::optional<Step> next();

  // When `step`, whose job has just started, should stop measuring.
  [[nodiscard]] double deadline(const Step& step) const;
  // What starting and ending the job of `step` took.
  void record_launch(const Step& step, double seconds);
  // Drops the steps that the group has still to take.
  void cancel(std::size_t group);

  [[nodiscard]] double seconds_left() const { return end_ - now_(); }
  [[nodiscard]] const std::vector<std::string>& left_out() const { return left_out_; }

 private:
  [[nodiscard]] double launch_seconds(std::size_t group) const;
  [[nodiscard]] double pending_launch_seconds() const;
  [[nodiscard]] double weight(const Step& step) const;
  bool economise();

  std::vector<JobGroup> groups_;
  Clock now_;
  double budget_seconds_;
  double end_;
  std::deque<Step> pending_;
  std::vector<std::optional<double>> measured_launch_seconds_;  // by group
  double spent_launching_seconds_ = 0;
  bool confirms_twice_ = true;
  std::vector<std::string> left_out_;
};

}  // namespace trimtab
