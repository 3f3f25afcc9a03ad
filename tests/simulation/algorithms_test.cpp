// Every entry of the registry, in simulation.
#include <algorithm>
#include <deque>

#include "coll/registry.hpp"
#include "tests/simulation/simulated_call.hpp"

namespace trimtab::simulation {
namespace {

constexpr Placement on_device{MemoryKind::device};

class EveryAlgorithm : public testing::TestWithParam<Choice> {
 protected:
  static const AlgorithmInfo& info() { return catalogue()[GetParam().algorithm]; }

  static bool can_run(const Case& call, const Cluster::Options& options, MemoryKind memory) {
    const Facts facts{.problem = {call.op, call.bytes, memory, {options.ranks, 1, options.ranks}},
                      .largest_lease_bytes = options.region_bytes / 4,
                      .element_bytes = reduces(call.op) ? call.element_bytes : 1,
                      .reduces_on_device = call.commutes()};
    return obstacle(GetParam(), facts).empty();
  }

  static MemoryKind usual_memory() {
    return can_run({info().op, word_bytes}, {}, MemoryKind::host) ? MemoryKind::host : MemoryKind::device;
  }

  static Case case_of(std::size_t bytes, int ranks, unsigned seed) {
    const Operation op = info().op;
    return {op, op == Operation::barrier ? 0 : bytes, static_cast<int>(seed % ranks), seed % 3 == 0, word_bytes, seed};
  }

  // Runs the case. If the preconditions do not hold, every rank must refuse it.
  static void expect_right(Cluster& cluster, const Cluster::Options& options, const Case& call, const Placer& placer) {
    SimulatedCall simulated{cluster, cluster.world(), call, forcing(GetParam()), placer};
    ASSERT_TRUE(cluster.run(simulated.start_all())) << call;
    MemoryKind memory = call.op == Operation::barrier ? MemoryKind::host : MemoryKind::device;
    for (int rank = 0; rank < options.ranks; ++rank) {
      for (const auto* buffer : {&simulated.buffers(rank).send, &simulated.buffers(rank).receive}) {
        if (*buffer) memory = std::min(memory, (*buffer)->placement().kind);
      }
    }
    if (!can_run(call, options, memory)) {
      for (int rank = 0; rank < options.ranks; ++rank) ASSERT_EQ(simulated.fault(rank), Fault::cannot_run) << call;
      return;
    }
    ASSERT_TRUE(simulated.verify());
    EXPECT_EQ(simulated.outcome().choice, GetParam());
    EXPECT_EQ(simulated.outcome().problem.memory, memory);
  }
};

TEST_P(EveryAlgorithm, IsRightAtOneToSeventeenRanksAndAnySize) {
  unsigned seed = 0;
  for (int ranks = 1; ranks <= 17; ++ranks) {
    const Cluster::Options options{.ranks = ranks, .gpus = usual_memory() == MemoryKind::host ? 0 : 1 + ranks % 3};
    Cluster cluster{options};
    const std::size_t odd = reduces(info().op) ? 0 : 1;
    for (const std::size_t bytes :
         {4 - odd, 12UL, 240UL, 240 + 4 - odd, 2048UL, 6148 + odd, ranks < 5 ? 140'004UL : 8}) {
      ASSERT_NO_FATAL_FAILURE(
          expect_right(cluster, options, case_of(bytes, ranks, ++seed), everywhere({usual_memory()})));
    }
  }
}

TEST_P(EveryAlgorithm, IsRightAtHundredsOfRanks) {
  const bool on_gpu = usual_memory() != MemoryKind::host;
  const Cluster::Options options{.ranks = on_gpu ? 64 : 259, .gpus = on_gpu ? 8 : 0};
  Cluster cluster{options};
  expect_right(cluster, options, case_of(68, options.ranks, 200), everywhere({usual_memory()}));
}

TEST_P(EveryAlgorithm, GivesTheSameBytesWhateverEachRanksLayoutAndMemoryKind) {
  for (unsigned seed = 1; seed <= 24; ++seed) {
    const Cluster::Options options{.ranks = 2 + static_cast<int>(seed % 4), .gpus = 2, .seed = seed};
    Cluster cluster{options};
    std::mt19937 random{seed};
    const std::size_t first_kind = seed % all_memory_kinds.size();
    const auto place = [&] {
      const MemoryKind kind = all_memory_kinds[first_kind + random() % (all_memory_kinds.size() - first_kind)];
      return Placement{kind, random() % 2 == 0, random() % 8};
    };
    for (const std::size_t bytes : {8, 5000}) {
      ASSERT_NO_FATAL_FAILURE(expect_right(cluster, options, case_of(bytes, options.ranks, seed),
                                           [&](int /*rank*/) { return Placements{place(), place()}; }));
    }
  }
}

TEST_P(EveryAlgorithm, ServesManyCallsInFlightOnTwoCommunicators) {
  const Cluster::Options options{.ranks = 4, .gpus = 1, .region_bytes = 4 * mebibyte};
  Cluster cluster{options};
  SimulatedCommunicator& reversed = cluster.make_communicator({3, 2, 1, 0});
  const std::size_t bytes = can_run({info().op, 5000}, options, MemoryKind::device) ? 5000 : 16;
  std::deque<SimulatedCall> calls;
  std::vector<Task> tasks;
  for (unsigned seed = 0; seed < 5 * channel_depth; ++seed) {
    calls.emplace_back(cluster, seed % 2 == 0 ? cluster.world() : reversed, case_of(bytes, 4, seed),
                       forcing(GetParam()), everywhere({usual_memory()}));
    std::ranges::move(calls.back().start_all(), std::back_inserter(tasks));
  }
  ASSERT_TRUE(cluster.run(std::move(tasks)));
  for (const SimulatedCall& call : calls) ASSERT_TRUE(call.verify());
}

class EveryReduction : public EveryAlgorithm {};

TEST_P(EveryReduction, KeepsRankOrderAndCutsBetweenElements) {
  for (const int ranks : {2, 3, 5, 10}) {
    const Cluster::Options options{.ranks = ranks, .gpus = 1};
    Cluster cluster{options};
    for (int root = 0; root < ranks; ++root) {
      for (const auto& [element_bytes, count] : {std::pair{8UL, 3UL}, {24, 300}, {4000, 3}}) {
        const Case call{info().op, element_bytes * count, root, root % 2 == 1, element_bytes};
        ASSERT_NO_FATAL_FAILURE(expect_right(cluster, options, call, everywhere(root == 1 ? on_device : Placement{})));
      }
    }
  }
}

class EveryBarrier : public EveryAlgorithm {};

TEST_P(EveryBarrier, ReleasesNobodyBeforeTheLastRankArrives) {
  constexpr int ranks = 11;
  Cluster cluster{{.ranks = ranks}};
  for (int late = 0; late < ranks; ++late) {
    SimulatedCall barrier{cluster, cluster.world(), {}, forcing(GetParam())};
    std::vector<Task> tasks = barrier.start_all();
    for (int step = 0; step < 100 * ranks; ++step) {
      if (step % ranks == late) continue;
      tasks[step % ranks].step();
      ASSERT_FALSE(barrier.finished(step % ranks));
    }
    ASSERT_TRUE(cluster.run(std::move(tasks)));
  }
}

// `native_exact` differs from `native` only in what it asks of Open MPI, so it is tested against the real one.
template <typename Wanted>
auto choices_for(Wanted wanted) {
  std::vector<Choice> choices = choices_to_test();
  std::erase_if(choices, [&](const Choice& choice) {
    return !wanted(catalogue()[choice.algorithm].op) || catalogue()[choice.algorithm].name == "native_exact";
  });
  return testing::ValuesIn(choices);
}

std::string choice_name(const testing::TestParamInfo<Choice>& test) {
  const AlgorithmInfo& info = catalogue()[test.param.algorithm];
  const bool standard = test.param == standard_choice(catalogue(), test.param.algorithm);
  return fmt::format("{}_{}{}", name(info.op), info.name, standard ? "" : "_varied");
}

INSTANTIATE_TEST_SUITE_P(, EveryAlgorithm, choices_for([](Operation) { return true; }), choice_name);
INSTANTIATE_TEST_SUITE_P(, EveryReduction, choices_for(reduces), choice_name);
INSTANTIATE_TEST_SUITE_P(, EveryBarrier, choices_for([](Operation op) { return op == Operation::barrier; }),
                         choice_name);

}  // namespace
}  // namespace trimtab::simulation
