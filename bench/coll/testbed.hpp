#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "api/runtime.hpp"
#include "bench/coll/buffers.hpp"
#include "bench/harness/crew.hpp"
#include "bench/harness/measurement.hpp"

namespace trimtab {

// Checks and times collectives on MPI_COMM_WORLD. Candidates start through Runtime::run, as an application's calls do.
class Testbed {
 public:
  // `device` is null in a job on host memory alone.
  Testbed(Crew& crew, Runtime& runtime, Device* device, std::vector<Rule> table_rules);

  // Collective; every rank gets the same timings.
  Reply measure(const Query& query);

 private:
  struct Subject {
    const Plan* plan = nullptr;  // null for plain Open MPI
    Timing verdict;              // of its checks, without samples
    int next_root = 0;
  };

  void enter(const Cell& cell);
  const Plan* plan_for(const std::string& candidate);
  Subject& checked_subject(const std::string& candidate, int checks);
  void check(Subject& subject);
  std::optional<Outcome> call(const Plan* plan, int root);

  Crew& crew_;
  Runtime& runtime_;
  Device* device_;
  Policy default_policy_;
  Policy table_policy_;
  std::map<std::pair<Operation, std::string>, Plan> plans_;
  std::map<MemoryKind, Buffers> buffers_by_kind_;
  std::uint64_t trials_ = 0;

  // These describe the current cell.
  std::optional<Cell> cell_;
  Buffers* buffers_ = nullptr;
  std::string lack_;  // why it cannot be measured
  std::map<std::string, Subject> subjects_;
  std::optional<Trial> prepared_;  // in the buffers and still unused
  Problem problem_;
  std::vector<double> handling_seconds_;
};

}  // namespace trimtab
