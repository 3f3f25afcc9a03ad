#include "tests/simulation/cluster.hpp"

#include <algorithm>
#include <cerrno>
#include <numeric>

namespace trimtab::simulation {

bool SimulatedCrossMemory::move(std::byte* to, const std::byte* from, std::size_t bytes) {
  if (copies_allowed == 0) {
    errno = EPERM;
    return false;
  }
  --copies_allowed;
  copy_bytes(to, from, bytes);
  return true;
}

Cluster::Cluster(const Options& options) : options_{options}, random_{options.seed} {
  for (int node = 0; node < options.nodes; ++node) {
    segments_.push_back(std::make_unique<Segment>(options.region_bytes * options.ranks));
  }
  std::vector<int> everyone(options.ranks);
  std::iota(everyone.begin(), everyone.end(), 0);
  for (const int index : everyone) {
    Process& process = *processes_.emplace_back(std::make_unique<Process>());
    const int node_rank = index / options.nodes;
    Node& node = process.node.emplace(
        Node::Setup{segments_[index % options.nodes]->data(), options.region_bytes, node_rank, &process.cross_memory});
    process.resources = {.pool = &process.pool, .node = &node, .gpu_job = options.gpus > 0};
    if (options.gpus == 0) continue;
    process.resources.driver = &process.driver.emplace(
        SimulatedDriver::Options{options.gpus, options.peer_access, options.mps, options.seed + index});
    process.resources.ipc = &process.ipc.emplace(node, *process.driver, options.ipc);
    process.device = &process.driver->start(node_rank);
  }
  make_communicator(everyone);
}

SimulatedCommunicator& Cluster::make_communicator(const std::vector<int>& members) {
  SimulatedCommunicator& comm = *communicators_.emplace_back(std::make_unique<SimulatedCommunicator>());
  comm.members = members;
  comm.calls_started.resize(members.size());
  std::map<int, int> ranks_by_node;
  for (const int member : members) ++ranks_by_node[member % options_.nodes];
  Shape shape{comm.size(), static_cast<int>(ranks_by_node.size())};
  for (const auto& [node, ranks] : ranks_by_node) shape.ranks_per_node = std::max(shape.ranks_per_node, ranks);
  comm.groups.assign(members.size(), {shape});
  if (shape.nodes > 1) return comm;

  std::vector<Node::Seat> seats(members.size());
  std::ranges::transform(members, seats.begin(), [&](int member) { return process(member).node->take_seat(); });
  for (int rank = 0; rank < comm.size(); ++rank)
    comm.groups[rank].channel = process(members[rank]).node->open(seats, rank);
  return comm;
}

void Cluster::free(SimulatedCommunicator& comm) {
  std::vector<Task> closings;
  for (int rank = 0; rank < comm.size(); ++rank) {
    Channel* const channel = comm.groups[rank].channel;
    if (channel != nullptr) closings.push_back(process(comm.members[rank]).node->close(*channel));
  }
  EXPECT_TRUE(run(std::move(closings)));
  std::erase_if(communicators_, [&](const auto& candidate) { return candidate.get() == &comm; });
}

testing::AssertionResult Cluster::run(std::vector<Task> tasks) {
  std::vector<Task*> running;
  running.reserve(tasks.size());
  for (Task& task : tasks) running.push_back(&task);
  // Going back to the first that can run lets it get as far ahead as the protocol allows, and starves the last.
  // A simulated GPU may make no visible progress for a while, hence the patience.
  constexpr int patience = 100'000;
  for (int idle_sweeps = 0; !running.empty();) {
    if (random_() % 16 == 0) std::ranges::shuffle(running, random_);
    const auto moved = std::ranges::find_if(running, [](Task* task) { return task->step(); });
    if (moved == running.end()) {
      if (++idle_sweeps < patience) continue;
      return testing::AssertionFailure() << "deadlock of " << running.size() << " tasks, seed " << options_.seed;
    }
    idle_sweeps = 0;
    if ((*moved)->done()) running.erase(moved);
  }
  for (const Task& task : tasks) task.get();
  return testing::AssertionSuccess();
}

}  // namespace trimtab::simulation
