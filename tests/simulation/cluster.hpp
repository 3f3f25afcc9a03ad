// All ranks of a job in one process, running the product's own code over ordinary memory. A seeded scheduler decides
// who runs at every await, so a run can be repeated, and a deadlock is a failed assertion instead of a hang.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <random>
#include <vector>

#include "coll/execution.hpp"
#include "core/text.hpp"
#include "tests/simulation/model.hpp"
#include "tests/simulation/simulated_driver.hpp"

namespace trimtab::simulation {

class SimulatedCrossMemory final : public CrossMemory {
 public:
  bool read(int /*peer*/, std::byte* to, const std::byte* remote, std::size_t bytes) override {
    return move(to, remote, bytes);
  }
  bool write(int /*peer*/, std::byte* remote, const std::byte* from, std::size_t bytes) override {
    return move(remote, from, bytes);
  }

  std::size_t copies_allowed = static_cast<std::size_t>(-1);

 private:
  bool move(std::byte* to, const std::byte* from, std::size_t bytes);
};

struct Process {
  SimulatedCrossMemory cross_memory;
  std::optional<SimulatedDriver> driver;
  Device* device = nullptr;
  Pool pool{mebibyte};
  std::optional<Node> node;
  std::optional<Ipc> ipc;
  Resources resources;
};

struct SimulatedCommunicator {
  std::vector<int> members;  // the process of each rank
  std::vector<Group> groups;
  // The stand-in for Open MPI: each call's inputs, by rank.
  std::map<std::size_t, std::map<int, Bytes>> native_inputs;
  std::vector<std::size_t> calls_started;

  [[nodiscard]] int size() const { return static_cast<int>(members.size()); }
};

class Cluster {
 public:
  struct Options {
    int ranks = 2;
    int nodes = 1;  // processes are dealt out in turn
    int gpus = 0;   // per node, likewise
    bool peer_access = true;
    bool mps = false;
    std::size_t region_bytes = 256 * kibibyte;
    Ipc::Limits ipc{256, gibibyte};
    unsigned seed = 1;
  };

  explicit Cluster(const Options& options);

  Process& process(int index) { return *processes_[index]; }
  SimulatedCommunicator& world() { return *communicators_.front(); }
  SimulatedCommunicator& make_communicator(const std::vector<int>& members);
  void free(SimulatedCommunicator& comm);

  // Runs the tasks to their ends, and then throws what the first of them threw.
  [[nodiscard]] testing::AssertionResult run(std::vector<Task> tasks);

 private:
  Options options_;
  std::mt19937 random_;
  std::vector<std::unique_ptr<Segment>> segments_;
  std::vector<std::unique_ptr<Process>> processes_;
  std::vector<std::unique_ptr<SimulatedCommunicator>> communicators_;
};

}  // namespace trimtab::simulation
