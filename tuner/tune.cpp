#include "tuner/tune.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "tuner/findings.hpp"
#include "tuner/forecast.hpp"
#include "tuner/journal/staleness.hpp"
#include "tuner/plan.hpp"
#include "tuner/robustness.hpp"
#include "tuner/update.hpp"

namespace trimtab {
namespace {

constexpr double part_for_robustness = 0.05;
constexpr double most_spent_launching_to_verify = 0.1;

std::string idle_without_gpu(Operation op) {
  if (is_enqueued(op)) return fmt::format("{} has nothing to tune without a GPU, whose streams it is for", name(op));
  return fmt::format("{} has nothing to tune without a GPU, as {} then go straight to Open MPI", name(op),
                     is_one_sided(op) ? "one-sided calls" : "messages");
}

}  // namespace

Tuner::Tuner(const Scope& scope, const TunerRig& rig, JournalWriter& journal, double spent_seconds)
    : scope_{scope},
      run_{rig, journal, {rig.basis, current_part(journal.journal())}, rig.now() - spent_seconds},
      others_{foreign_part(scope)} {
  run_.end = run_.start + scope.budget_seconds;
  if (!scope.tunes_trimtab) return;
  for (JobGroup& group : job_groups(scope)) {
    const double launch_seconds = assumed_launch_seconds(group.setup);
    work_.push_back({.group = std::move(group), .launch_seconds = launch_seconds});
  }
}

double Tuner::reserve_seconds() const { return part_in_reserve * scope_.budget_seconds + 0.1; }

double Tuner::verifying_seconds() const {
  double seconds = part_for_verifying * scope_.budget_seconds;
  for (const Work& work : work_) {
    const bool is_affordable = work.launch_seconds <= most_spent_launching_to_verify * scope_.budget_seconds;
    if (is_affordable && !work.lacks_gpu) seconds += work.launch_seconds;
  }
  return seconds;
}

double Tuner::seconds_to_search() const {
  return seconds_left() - others_.seconds - reserve_seconds() - verifying_seconds();
}

// Null if the job has no GPU and the run can do without.
std::unique_ptr<Stint> Tuner::launch(Work& work, const Setup& setup, const std::string& stage) {
  const std::size_t earlier_launches = run_.journal.journal().launches.size();
  const Properties earlier_libraries = latest_provenance(run_.journal.journal()).libraries;
  std::unique_ptr<Stint> stint;
  try {
    stint = std::make_unique<Stint>(run_, setup, fmt::format("{} {}", stage, work.group.title()));
  } catch (const Error& error) {
    if (error.fault() != Fault::cannot_run || !setup.gpu) throw;
    if (std::ranges::none_of(scope_.ops, is_collective)) {
      throw Error{error.fault(), "{}; {}", idle_without_gpu(scope_.ops.front()), error.what()};
    }
    if (!scope_.gpu_is_optional || work_.back().group.setup.gpu) throw;
    notes_.push_back(
        fmt::format("{} {} not tuned: {}", work.group.title(), setup.streams ? "were" : "was", error.what()));
    std::ranges::transform(work.group.pairwise, std::back_inserter(notes_), idle_without_gpu);
    work.lacks_gpu = true;
    return nullptr;
  }
  if (earlier_launches > 0 && latest_provenance(run_.journal.journal()).libraries != earlier_libraries) {
    run_.evidence = {run_.rig.basis, current_part(run_.journal.journal())};
  }
  if (setup.gpu) others_.gpus_per_node = stint->site().gpus_per_node;
  if (work.sweep) return stint;

  work.sweep.emplace(tracks_of(scope_, work.group, stint->site(), run_.rig.basis));
  for (const Seating& seating : work.group.seatings) {
    if (stint->site().seats(seating) || !scope_.demands.empty()) continue;
    notes_.push_back(fmt::format("not tuned: {} at {}, which the job's {} GPUs to a node cannot seat",
                                 work.group.title(), describe_seating(seating), stint->site().gpus_per_node));
  }
  if (work.sweep->tracks().empty() && std::ranges::all_of(scope_.ops, is_one_sided)) {
    throw Error{Fault::bad_input, "nothing to tune: windows on host memory are Open MPI's; add device to --memory"};
  }
  if (work.sweep->tracks().empty() && scope_.ops == std::vector{Operation::p2p}) {
    throw Error{Fault::bad_input,
                "nothing to tune: messages of these sizes and kinds have one way to go; add larger --sizes"};
  }
  return stint;
}

Tuning Tuner::tune() {
  search();
  const Journal& journal = run_.journal.journal();
  Tuning tuning = conclude(journal, run_.rig.basis);
  const std::size_t failures = run_.evidence.failures().size();
  verify(tuning.table);
  if (run_.evidence.failures().size() > failures) return conclude(journal, run_.rig.basis);
  tuning.table.provenance = provenance_of(journal);
  tuning.gains = gains_in(journal);
  return tuning;
}

void Tuner::search() {
  std::vector<JobGroup> groups;
  groups.reserve(work_.size());
  for (const Work& work : work_) groups.push_back(work.group);
  Schedule schedule{groups, seconds_to_search()};
  while (const std::optional<std::size_t> group = schedule.next(seconds_to_search())) {
    take_turn(*group, schedule);
    // This early, the later launches make up for what it takes too much or leaves over.
    tune_other_stacks();
  }
  tune_other_stacks();
  for (const Work& work : work_) note_gaps(work);
}

void Tuner::tune_other_stacks() {
  if (others_.seconds > 0 && (others_.named || others_.seconds < seconds_left())) {
    others_.stamp = run_.rig.stamp;
    others_.show = [this](std::string_view stage, std::string_view detail, double) {
      run_.rig.progress(stage, detail, seconds_left());
    };
    std::ranges::move(tune_foreign(others_, run_.rig.start, run_.journal), std::back_inserter(notes_));
  }
  others_.seconds = 0;
}

void Tuner::take_turn(std::size_t group, Schedule& schedule) {
  Work& work = work_[group];
  const double launched = run_.rig.now();
  const std::unique_ptr<Stint> stint = launch(work, work.group.setup, "sweeping");
  if (!stint) {
    schedule.limit(group, 0);
    return;
  }
  const double starting_seconds = stint->now() - launched;
  work.launch_seconds = whole_launch_seconds(starting_seconds);
  const Schedule::Turn turn = schedule.begin(group, starting_seconds, seconds_to_search());
  const double deadline = stint->now() + turn.seconds;
  if (!std::exchange(has_examined_nodes_, true)) {
    std::ranges::move(unhealthy_nodes(stint->session().examine_nodes()), std::back_inserter(notes_));
  }

  const double all_seconds = turn.seconds * turn.number;
  stint->deadline = deadline - (turn.is_last ? part_for_robustness * all_seconds : 0);
  const bool has_settled = !work.sweep->run(*stint, forecast_from(run_.journal.journal(), run_.rig.basis.catalogue));
  // A second launch shows whether what was settled in one holds.
  const bool is_done = has_settled && std::exchange(work.has_settled, true);
  if (is_done) schedule.limit(group, 0);
  if (!is_done && turn.is_last && stint->seconds_left() > 2 * work.launch_seconds && schedule.extend(group)) return;
  if (!turn.is_last && !is_done) return;
  stint->deadline = deadline;
  test_robustness(work.sweep->tracks(), *stint);
}

std::vector<std::string> Tuner::update() {
  std::vector<std::string> reasons;
  for (Work& work : work_) {
    const std::unique_ptr<Stint> stint = launch(work, work.group.setup, "updating");
    if (!stint) continue;
    const Journal& journal = run_.journal.journal();
    Freshness freshness = sift(journal, journal.launches.back().provenance);
    run_.evidence = {run_.rig.basis, freshness.journal};
    std::erase_if(freshness.stale, [&](const Query& query) { return !is_job_for(work.group.setup, query.cell); });
    keep_races(freshness.stale, run_.evidence.roster());
    if (freshness.stale.empty()) continue;
    for (std::string& reason : freshness.reasons) {
      if (std::ranges::count(reasons, reason) == 0) reasons.push_back(std::move(reason));
    }
    double claims = 0;
    for (const Work& later : std::span{&work, &work_.back() + 1}) claims += later.group.claim;
    const double part = work.group.claim / claims;
    stint->deadline = stint->now() + part * (seconds_left() - reserve_seconds() - work.launch_seconds);
    if (const std::size_t left = measure_again(freshness.stale, *stint); left > 0) {
      notes_.push_back(
          fmt::format("{} of {} stale cells on {} were left out, for lack of time or of ranks; --update takes "
                      "them up again",
                      left, freshness.stale.size(), work.group.title()));
    }
  }
  others_.seconds = std::min(others_.seconds, seconds_left() - reserve_seconds());
  const Journal& journal = run_.journal.journal();
  const auto earlier = std::ranges::count_if(journal.measurements, is_foreign);
  // Without a launch of its own, this run has not seen whether anything changed.
  if (work_.empty() || std::ranges::count_if(current_part(journal).measurements, is_foreign) < earlier)
    tune_other_stacks();
  if (std::ranges::count_if(journal.measurements, is_foreign) > earlier) {
    reasons.emplace_back("the other libraries' own algorithms, where stale or missing");
  }
  return reasons;
}

void Tuner::verify(const Table& table) {
  const double end = run_.end - reserve_seconds() / 2;
  for (std::size_t group = 0; group < work_.size(); ++group) {
    Work& work = work_[group];
    if (!work.sweep) continue;
    double later_seconds = 0;
    for (const Work& later : std::span{work_}.subspan(group + 1)) later_seconds += later.launch_seconds;
    const double seconds = end - run_.rig.now() - 1.2 * work.launch_seconds - later_seconds;
    if (seconds <= 0) {
      notes_.push_back(fmt::format("left out for lack of time: the final measurement of {}", work.group.title()));
      continue;
    }
    Setup setup = work.group.setup;
    setup.table = format_table({.rules = table.rules}, run_.rig.basis.catalogue);
    const double last_moment = end - work.launch_seconds / 4;
    const std::unique_ptr<Stint> stint = launch(work, setup, "re-measuring");
    if (!stint) continue;
    stint->deadline = std::min(last_moment, stint->now() + seconds / static_cast<double>(work_.size() - group));
    measure_gains(work.sweep->tracks(), *stint);
  }
}

void Tuner::note_gaps(const Work& work) {
  // More time would not have helped a job that another has shown to have no GPU.
  if (work.group.setup.gpu && std::ranges::any_of(work_, &Work::lacks_gpu)) return;
  const std::vector<Track> tracks =
      work.sweep ? work.sweep->tracks()
                 : tracks_of(scope_, work.group, expected_site(scope_, work.group), run_.rig.basis);
  std::ranges::move(describe_gaps(tracks, run_.evidence), std::back_inserter(notes_));
}

}  // namespace trimtab
