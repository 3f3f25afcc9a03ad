#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "core/error.hpp"
#include "tests/simulation/cluster.hpp"

namespace trimtab::simulation {

struct Placements {
  Placement send;
  Placement receive;
};
using Placer = std::function<Placements(int rank)>;

inline Placer everywhere(const Placement& placement) {
  return [placement](int /*rank*/) { return Placements{placement, placement}; };
}

// One collective on all ranks of a simulated communicator.
class SimulatedCall {
 public:
  SimulatedCall(Cluster& cluster, SimulatedCommunicator& comm, const Case& call, const Policy& policy,
                const Placer& placer = everywhere({}));
  ~SimulatedCall();

  // Takes the call's place in that rank's order now, as a non-blocking call would. The task does the rest.
  Task start(int rank);
  std::vector<Task> start_all();

  // Every rank has the right result, from the same algorithm.
  [[nodiscard]] testing::AssertionResult verify() const;
  [[nodiscard]] testing::AssertionResult run_and_verify();

  [[nodiscard]] Outcome outcome() const;
  [[nodiscard]] std::string_view algorithm() const;
  [[nodiscard]] std::optional<Fault> fault(int rank) const;
  [[nodiscard]] bool finished(int rank) const;
  RankBuffers& buffers(int rank);

 private:
  class Rank;

  Cluster& cluster_;
  Case call_;
  Plan plan_;
  std::vector<std::unique_ptr<Rank>> ranks_;
};

Policy forcing(const Choice& choice);
// The rules of a table, written as in its file.
Policy with_rules(std::string_view rules);

}  // namespace trimtab::simulation
