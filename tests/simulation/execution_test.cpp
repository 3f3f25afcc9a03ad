// Selection, agreement and falling back, in simulation.
#include <algorithm>
#include <deque>

#include "coll/registry.hpp"
#include "core/overlap.hpp"
#include "tests/simulation/trial.hpp"

namespace trimtab::simulation {
namespace {

constexpr Case large_allreduce{Operation::allreduce, 20'000};

std::size_t lines_printed() { return std::ranges::count(testing::internal::GetCapturedStderr(), '\n'); }

Task one_after_another(std::deque<SimulatedCall>& calls, int rank) {
  for (SimulatedCall& call : calls) co_await call.start(rank);
}

Task lease_in(Team& team, std::size_t bytes) { co_await team.lease(bytes); }

testing::AssertionResult run_in_order(Cluster& cluster, std::deque<SimulatedCall>& calls) {
  std::vector<Task> tasks;
  tasks.reserve(cluster.world().size());
  for (int rank = 0; rank < cluster.world().size(); ++rank) tasks.push_back(one_after_another(calls, rank));
  testing::AssertionResult result = cluster.run(std::move(tasks));
  for (auto call = calls.begin(); result && call != calls.end(); ++call) result = call->verify();
  return result;
}

// Random calls under a random table, on two communicators of the same ranks and with little shared memory.
class RandomProgram {
 public:
  explicit RandomProgram(unsigned seed)
      : cluster{{.ranks = 2 + static_cast<int>(seed % 5),
                 .nodes = seed % 3 == 0 ? 2 : 1,
                 .sockets = seed % 4 == 0 ? 2 : 1,
                 .dealing = Dealing::scattered,
                 .gpus = 2,
                 .checks = seed % 7 == 0,
                 .region_bytes = 64 * kibibyte,
                 .seed = seed}},
        dice_{seed} {
    const Policy policy{draw_rules(dice_)};
    const int ranks = cluster.world().size();
    const std::array comms{&cluster.world(), &cluster.make_communicator(cluster.world().members)};
    for (unsigned index = 0; index < 5 * channel_depth; ++index) {
      const Operation op = collectives[below(collectives.size())];
      const std::size_t bytes = op == Operation::barrier ? 0 : 8 + below(1U << below(13)) * 8;
      const Case call{op, bytes, static_cast<int>(below(ranks)), below(2) == 0, word_bytes << below(2), index};
      const bool mostly_device = below(3) == 0;
      const auto place = [&] {
        return Placement{mostly_device && below(12) != 0 ? MemoryKind::device : MemoryKind::host};
      };
      calls.emplace_back(cluster, *comms.at(below(2)), call, policy, [&](int) { return Placements{place(), place()}; });
    }
  }

  Cluster cluster;
  std::deque<SimulatedCall> calls;

 private:
  std::size_t below(std::size_t bound) { return dice_.below(bound); }

  Dice dice_;
};

TEST(Execution, RandomBlockingProgramsAreRight) {
  for (unsigned seed = 1; seed <= 40; ++seed) {
    RandomProgram program{seed};
    ASSERT_TRUE(run_in_order(program.cluster, program.calls)) << "seed " << seed;
  }
}

TEST(Execution, RandomProgramsWithAllCallsInFlightAreRight) {
  for (unsigned seed = 1; seed <= 40; ++seed) {
    RandomProgram program{seed};
    std::vector<Task> tasks;
    for (SimulatedCall& call : program.calls) {
      call.blocking = false;
      std::ranges::move(call.start_all(), std::back_inserter(tasks));
    }
    ASSERT_TRUE(program.cluster.run(std::move(tasks)));
    for (const SimulatedCall& call : program.calls) ASSERT_TRUE(call.verify()) << "seed " << seed;
  }
}

TEST(Execution, EveryAssignmentOfHostAndDeviceBuffersToThreeRanksWorksWithATableThatPrefersIpc) {
  Cluster cluster{{.ranks = 3, .gpus = 1}};
  for (const Operation op : std::span{collectives}.subspan(1)) {
    const Policy policy = with_rules(fmt::format(R"({{"op": "{}", "algorithm": "ipc_leader"}})", name(op)));
    for (unsigned bits = 0; bits < 64; ++bits) {
      SimulatedCall call{cluster, cluster.world(), {op, 1000, 1, false, word_bytes, bits}, policy, assigned(bits)};
      ASSERT_TRUE(call.run_and_verify()) << bits;
      ASSERT_EQ(call.algorithm() == "ipc_leader", call.memory() == MemoryKind::device) << name(op) << " " << bits;
    }
  }
}

TEST(Execution, SelectsOnHowRanksShareGpus) {
  const Policy policy = with_rules(R"({"op": "allreduce", "ranks_per_gpu": 3, "mps": true, "algorithm": "ipc_slices"},
                                      {"op": "allreduce", "ranks_per_gpu": 3, "algorithm": "flat"},
                                      {"op": "allreduce", "ranks_per_gpu": 1, "algorithm": "direct"})");
  for (const auto& [gpus, mps, expected] :
       {std::tuple{2, true, "ipc_slices"}, {2, false, "flat"}, {5, false, "direct"}}) {
    Cluster cluster{{.ranks = 5, .gpus = gpus, .mps = mps}};
    SimulatedCall call{cluster, cluster.world(), large_allreduce, policy, everywhere({MemoryKind::device})};
    ASSERT_TRUE(call.run_and_verify());
    EXPECT_EQ(call.algorithm(), expected);
  }
}

TEST(Execution, ARuleThatCannotRunGivesWayToTheNextAndAtLastToOpenMpi) {
  const Policy policy =
      with_rules(R"({"op": "allreduce", "algorithm": "inline"}, {"op": "allreduce", "algorithm": "tree"})");
  Cluster cluster{{.ranks = 4, .nodes = 2}};
  SimulatedCall on_one_node{cluster, cluster.make_communicator({2, 0}), large_allreduce, policy};
  ASSERT_TRUE(on_one_node.run_and_verify());
  EXPECT_EQ(on_one_node.algorithm(), "tree");
  SimulatedCall across_nodes{cluster, cluster.world(), large_allreduce, policy};
  ASSERT_TRUE(across_nodes.run_and_verify());
  EXPECT_EQ(across_nodes.algorithm(), "leader");
  SimulatedCall alone{cluster, cluster.make_communicator({1}), {}, policy};
  ASSERT_TRUE(alone.run_and_verify());
  EXPECT_EQ(alone.algorithm(), "native");
}

TEST(Execution, TheRootOfABroadcastDoesNotWaitEvenInAGpuJob) {
  Cluster cluster{{.ranks = 3, .gpus = 1}};
  std::deque<SimulatedCall> calls;
  for (const std::size_t bytes : {8, 50'000})
    calls.emplace_back(cluster, cluster.world(), Case{Operation::bcast, bytes}, Policy{});
  for (int rank = 0; rank < 3; ++rank) {
    std::vector<Task> alone;
    alone.push_back(one_after_another(calls, rank));
    ASSERT_TRUE(cluster.run(std::move(alone)));
  }
  for (const SimulatedCall& call : calls) EXPECT_TRUE(call.verify());
}

TEST(Execution, AScatterLongerThanALeaseServesTheOtherRanksBeforeTheLastArrives) {
  for (const Operation op : {Operation::scatter, Operation::scatterv}) {
    Cluster cluster{{.ranks = 5}};
    const Case blocks{op, 40'000};
    ASSERT_GT(4 * blocks.bytes, cluster.process(0).node->largest_lease_bytes());
    SimulatedCall call{cluster, cluster.world(), blocks, forcing(parse_choice(catalogue(), op, "eager"))};
    for (const RankRange arriving : {RankRange{0, 4}, RankRange{4, 5}}) {
      std::vector<Task> tasks;
      for (int rank = arriving.begin; rank < arriving.end; ++rank) tasks.push_back(call.start(rank));
      ASSERT_TRUE(cluster.run(std::move(tasks)));
    }
    EXPECT_TRUE(call.verify());
  }
}

TEST(Execution, ARootThatRunsAheadWaitsForRoomInsteadOfGivingUp) {
  Cluster cluster{{.ranks = 3}};
  const Policy eager = forcing(parse_choice(catalogue(), Operation::bcast, "eager"));
  std::deque<SimulatedCall> calls;
  for (unsigned seed = 0; seed < 50; ++seed) {
    calls.emplace_back(cluster, cluster.world(), Case{.op = Operation::bcast, .bytes = 60'000, .seed = seed}, eager);
  }
  EXPECT_TRUE(run_in_order(cluster, calls));
}

TEST(Execution, CallsInFlightThatFindNoRoomFallBackTogether) {
  for (const char* algorithm : {"slices", "tree", "direct"}) {
    Cluster cluster{{.ranks = 5}};
    const Policy policy = with_rules(fmt::format(R"({{"op": "allreduce", "algorithm": "{}"}})", algorithm));
    std::deque<SimulatedCall> calls;
    std::vector<Task> tasks;
    for (unsigned seed = 0; seed < 12; ++seed) {
      const Case call{Operation::allreduce, 100'000, 0, true, word_bytes, seed};
      calls.emplace_back(cluster, cluster.make_communicator({0, 1, 2, 3, 4}), call, policy);
      std::ranges::move(calls.back().start_all(), std::back_inserter(tasks));
    }
    testing::internal::CaptureStderr();
    ASSERT_TRUE(cluster.run(std::move(tasks)));
    EXPECT_EQ(lines_printed(), 1U);
    for (const SimulatedCall& call : calls) ASSERT_TRUE(call.verify());
    EXPECT_TRUE(std::ranges::any_of(calls, [](const SimulatedCall& call) { return call.algorithm() == "native"; }));
  }
}

TEST(Execution, AReductionWhoseOrderMattersKeepsItWhenThereIsNoRoom) {
  for (const auto& [algorithm, same_order] : {std::pair{"slices", "flat"}, {"tree", "tree"}}) {
    Cluster cluster{{.ranks = 5}};
    Team hog{*cluster.process(3).node, *cluster.make_communicator({3}).groups[0].channel(), 0};
    std::vector<Task> hogging;
    hogging.push_back(lease_in(hog, 120 * kibibyte));
    ASSERT_TRUE(cluster.run(std::move(hogging)));
    SimulatedCall call{cluster,
                       cluster.world(),
                       {Operation::allreduce, 24'000, 0, true, 24},
                       with_rules(fmt::format(R"({{"op": "allreduce", "algorithm": "{}"}})", algorithm))};
    ASSERT_TRUE(call.run_and_verify());
    EXPECT_EQ(call.algorithm(), same_order);
    EXPECT_EQ(call.outcome().choice->parameters.chunk_bytes, inline_bytes);
  }
}

TEST(Execution, AReduceScatterOfFloatsHasTheSameBitsWhenThereIsNoRoom) {
  for (const Operation op : {Operation::reduce_scatter, Operation::reduce_scatter_block}) {
    Cluster cluster{{.ranks = 5}};
    const Policy policy = with_rules(
        fmt::format(R"({{"op": "{0}", "algorithm": "chunks"}}, {{"op": "{0}", "algorithm": "ring"}})", name(op)));
    const auto results_of = [&](std::string_view algorithm) {
      SimulatedCall call{
          cluster, cluster.world(), {.op = op, .bytes = 24'000, .values = Values::rounding_floats}, policy};
      EXPECT_TRUE(call.run_and_verify());
      EXPECT_EQ(call.algorithm(), algorithm);
      std::vector<Bytes> results;
      for (int rank = 0; rank < 5; ++rank) {
        if (const auto& output = call.buffers(rank).receive) results.push_back(output->packed());
      }
      return results;
    };
    const std::vector<Bytes> with_room = results_of("chunks");
    Team hog{*cluster.process(3).node, *cluster.make_communicator({3}).groups[0].channel(), 0};
    std::vector<Task> hogging;
    hogging.push_back(lease_in(hog, 120 * kibibyte));
    ASSERT_TRUE(cluster.run(std::move(hogging)));
    EXPECT_TRUE(results_of("flat") == with_room) << name(op);
  }
}

TEST(Execution, BroadcastsThatALateRankHasNotReadLeaveRoomForOtherCommunicators) {
  Cluster cluster{{.ranks = 3}};
  std::deque<SimulatedCall> unread;
  std::vector<Task> roots;
  roots.reserve(4);
  for (int index = 0; index < 4; ++index) {
    roots.push_back(
        unread.emplace_back(cluster, cluster.world(), Case{Operation::bcast, 16 * kibibyte}, Policy{}).start(0));
  }
  ASSERT_TRUE(cluster.run(std::move(roots)));
  const Policy slices = forcing(parse_choice(catalogue(), Operation::allreduce, "slices"));
  std::deque<SimulatedCall> calls;
  for (int index = 0; index < 6; ++index) {
    calls.emplace_back(cluster, cluster.make_communicator({0, 1}), Case{Operation::allreduce, 200'000}, slices);
  }
  std::vector<Task> tasks;
  tasks.push_back(one_after_another(calls, 0));
  tasks.push_back(one_after_another(calls, 1));
  ASSERT_TRUE(cluster.run(std::move(tasks)));
  for (const SimulatedCall& call : calls) EXPECT_TRUE(call.verify());
}

TEST(Execution, ARankThatFailsBeforeItStartsFailsItsPeersAndKeepsTheOrder) {
  Cluster cluster{{.ranks = 2, .gpus = 1}};
  SimulatedCall call{cluster, cluster.world(), large_allreduce, Policy{}, everywhere({MemoryKind::device})};
  std::vector<Task> tasks;
  tasks.push_back(call.start(0));
  tasks.push_back(abandon_call(cluster.world().groups[1], Operation::allreduce));
  ASSERT_TRUE(cluster.run(std::move(tasks)));
  EXPECT_EQ(call.fault(0), Fault::environment);
  EXPECT_TRUE(SimulatedCall(cluster, cluster.world(), large_allreduce, Policy{}).run_and_verify());
}

TEST(Execution, ARankThatLeavesACallAcrossNodesFailsItsPeersForGood) {
  for (const char* const algorithm : {"ring", "leader"}) {
    Cluster cluster{{.ranks = 4, .nodes = 2}};
    const Policy policy = forcing(parse_choice(catalogue(), Operation::allreduce, algorithm));
    SimulatedCall call{cluster, cluster.world(), large_allreduce, policy};
    std::vector<Task> tasks;
    for (const int rank : {0, 1, 2}) tasks.push_back(call.start(rank));
    tasks.push_back(abandon_call(cluster.world().groups[3], Operation::allreduce));
    ASSERT_TRUE(cluster.run(std::move(tasks))) << algorithm;
    for (const int rank : {0, 1, 2}) EXPECT_EQ(call.fault(rank), Fault::environment) << algorithm;

    SimulatedCall next{
        cluster, cluster.world(), {}, forcing(parse_choice(catalogue(), Operation::barrier, "doubling"))};
    ASSERT_TRUE(cluster.run(next.start_all())) << algorithm;
    for (const int rank : {0, 1, 2, 3}) EXPECT_TRUE(next.fault(rank).has_value()) << algorithm;
  }
}

TEST(Execution, ARankThatFailsAloneInAMessageAlgorithmOnOneNodeFailsItsPeers) {
  Cluster cluster{{.ranks = 3, .gpus = 1}};
  SimulatedCall call{cluster, cluster.world(), large_allreduce,
                     forcing(parse_choice(catalogue(), Operation::allreduce, "ring")),
                     everywhere({MemoryKind::device})};
  cluster.process(1).driver->faults.work = true;
  ASSERT_TRUE(cluster.run(call.start_all()));
  for (const int rank : {0, 1, 2}) EXPECT_EQ(call.fault(rank), Fault::environment) << rank;

  SimulatedCall through_flags{cluster, cluster.world(), {}, Policy{}};
  ASSERT_TRUE(cluster.run(through_flags.start_all()));
  for (const int rank : {0, 1, 2}) EXPECT_FALSE(through_flags.fault(rank).has_value()) << rank;
}

TEST(Execution, ARankThatLeavesAMessageAlgorithmOnOneNodeFailsItsPeersUnlessAllDo) {
  Cluster cluster{{.ranks = 3}};
  const Policy policy = with_rules(R"({"op": "allreduce", "algorithm": "ring"})");
  const Plan plan{policy, cluster.world().groups[0].shape()};
  const auto leave = [&](int rank) {
    return abandon_call(cluster.world().groups[rank], Operation::allreduce, true, &plan);
  };
  std::vector<Task> tasks;
  for (const int rank : {0, 1, 2}) tasks.push_back(leave(rank));
  ASSERT_TRUE(cluster.run(std::exchange(tasks, {})));
  EXPECT_TRUE(SimulatedCall(cluster, cluster.world(), large_allreduce, policy).run_and_verify());

  SimulatedCall call{cluster, cluster.world(), large_allreduce, policy};
  for (const int rank : {0, 1, 2}) tasks.push_back(rank == 1 ? leave(rank) : call.start(rank));
  ASSERT_TRUE(cluster.run(std::move(tasks)));
  for (const int rank : {0, 2}) EXPECT_EQ(call.fault(rank), Fault::environment) << rank;
}

TEST(Execution, ACallThatAllRanksLeaveAcrossNodesHarmsNoLaterOne) {
  Cluster cluster{{.ranks = 4, .nodes = 2}};
  std::vector<Task> tasks;
  for (const int rank : {0, 1, 2, 3}) tasks.push_back(abandon_call(cluster.world().groups[rank], Operation::allreduce));
  ASSERT_TRUE(cluster.run(std::move(tasks)));
  SimulatedCall next{cluster, cluster.world(), large_allreduce,
                     forcing(parse_choice(catalogue(), Operation::allreduce, "ring"))};
  tasks = next.start_all();
  for (int step = 0; step < 1000; ++step) tasks.front().step();  // long enough to look for notices
  ASSERT_TRUE(cluster.run(std::move(tasks)));
  EXPECT_TRUE(next.verify());
}

TEST(Execution, CallsOnManyGroupsTakeTurnsWithTheSharedMemory) {
  Cluster cluster{{.ranks = 3}};
  const Policy policy = with_rules(R"({"op": "allreduce", "algorithm": "slices"})");
  std::deque<SimulatedCall> calls;
  for (int group = 0; group < 6; ++group) {
    calls.emplace_back(cluster, cluster.make_communicator({0, 1, 2}), Case{Operation::allreduce, 100'000}, policy);
  }
  // Each rank steps its calls in order, as the engine does.
  const auto all_calls_of = [&calls](int rank) {
    return overlap(calls.size(), calls.size(), [&calls, rank](std::size_t index) { return calls[index].start(rank); });
  };
  std::vector<Task> tasks;
  for (const int rank : {0, 1, 2}) tasks.push_back(all_calls_of(rank));
  ASSERT_TRUE(cluster.run(std::move(tasks)));
  for (const SimulatedCall& call : calls) {
    EXPECT_TRUE(call.verify());
    EXPECT_EQ(call.algorithm(), "slices");
  }
}

TEST(Execution, CrossMemoryAttachRefusedMidwayOnOneRankLosesNothingAndIsToldOnce) {
  constexpr std::size_t plenty = 1000;
  Cluster cluster{{.ranks = 4}};
  const auto allowance = [&](int rank) -> std::size_t& { return cluster.process(rank).cross_memory.copies_allowed; };
  testing::internal::CaptureStderr();
  for (const AlgorithmInfo& info : catalogue()) {
    if (!info.name.starts_with("cma") || !is_collective(info.op)) continue;
    const Policy policy = with_rules(fmt::format(
        R"({{"op": "{0}", "algorithm": "{1}"}}, {{"op": "{0}", "algorithm": "native"}})", name(info.op), info.name));
    for (const bool in_place : {false, true}) {
      const Case what{info.op, 20'000, 1, in_place, word_bytes, 1};
      for (int rank = 0; rank < 4; ++rank) allowance(rank) = plenty;
      EXPECT_TRUE(SimulatedCall(cluster, cluster.world(), what, policy).run_and_verify());
      std::size_t& of_busiest = allowance(std::ranges::min({0, 1, 2, 3}, {}, allowance));
      of_busiest = (plenty - of_busiest) * 2 / 3;
      SimulatedCall call{cluster, cluster.world(), what, policy};
      EXPECT_TRUE(call.run_and_verify());
      EXPECT_EQ(call.algorithm(), "native") << what;
    }
  }
  EXPECT_EQ(lines_printed(), 1U);
}

TEST(Execution, AForcedAlgorithmThatOneRankCannotFinishIsAnErrorOnAll) {
  Cluster cluster{{.ranks = 3}};
  cluster.process(1).cross_memory.copies_allowed = 0;
  SimulatedCall refused{cluster, cluster.world(), large_allreduce,
                        forcing(parse_choice(catalogue(), Operation::allreduce, "cma"))};
  ASSERT_TRUE(cluster.run(refused.start_all()));
  for (int rank = 0; rank < 3; ++rank) EXPECT_EQ(refused.fault(rank), Fault::cannot_run);
  EXPECT_TRUE(SimulatedCall(cluster, cluster.world(), large_allreduce, Policy{}).run_and_verify());
}

TEST(Execution, RanksThatPassDifferentSizesGetAnErrorInsteadOfWrongData) {
  Cluster cluster{{.ranks = 2}};
  SimulatedCall shorter{cluster, cluster.world(), {Operation::allreduce, 8}, Policy{}};
  SimulatedCall longer{cluster, cluster.world(), large_allreduce, Policy{}};
  std::vector<Task> tasks;
  tasks.push_back(shorter.start(0));
  tasks.push_back(longer.start(1));
  ASSERT_TRUE(cluster.run(std::move(tasks)));
  ASSERT_TRUE(shorter.fault(0) && longer.fault(1));
  EXPECT_TRUE(shorter.fault(0) == Fault::mismatch || longer.fault(1) == Fault::mismatch);
}

TEST(Execution, AReceiverThatExpectsMoreChunksThanTheRootSendsGetsAnError) {
  for (const Operation op : {Operation::bcast, Operation::scatter}) {
    Cluster cluster{{.ranks = 3}};
    const Policy policy = forcing(parse_choice(catalogue(), op, "eager"));
    SimulatedCall usual{cluster, cluster.world(), {op, 1000}, policy};
    SimulatedCall longer{cluster, cluster.world(), {op, 100'000}, policy};
    std::vector<Task> tasks;
    tasks.push_back(usual.start(0));
    tasks.push_back(usual.start(1));
    tasks.push_back(longer.start(2));
    ASSERT_TRUE(cluster.run(std::move(tasks))) << name(op);
    EXPECT_EQ(longer.fault(2), Fault::mismatch) << name(op);
  }
}

TEST(Execution, NoRankWritesToAPeerIfTheEndsOfABlockDifferInSize) {
  for (const auto& [op, algorithm] : {std::pair{Operation::alltoallv, "cma_push"}, {Operation::gatherv, "cma"}}) {
    Cluster cluster{{.ranks = 4}};
    const Policy policy = forcing(parse_choice(catalogue(), op, algorithm));
    SimulatedCall usual{cluster, cluster.world(), {.op = op, .bytes = 4000, .seed = 1}, policy};
    SimulatedCall odd{cluster, cluster.world(), {.op = op, .bytes = 1000, .seed = 1}, policy};
    const auto before = usual.buffers(0).receive->packed();
    const auto call_of = [&](int rank) -> SimulatedCall& { return rank == 1 ? odd : usual; };
    ASSERT_NE(usual.request(1).bytes, odd.request(1).bytes);
    std::vector<Task> tasks;
    tasks.reserve(4);
    for (int rank = 0; rank < 4; ++rank) tasks.push_back(call_of(rank).start(rank));
    ASSERT_TRUE(cluster.run(std::move(tasks)));
    for (int rank = 0; rank < 4; ++rank) EXPECT_TRUE(call_of(rank).fault(rank)) << algorithm << " on rank " << rank;
    EXPECT_EQ(usual.buffers(0).receive->packed(), before) << algorithm;
  }
}

TEST(Execution, CommunicatorsBeyondTheSegmentUseOpenMpiAndFreedOnesMakeRoom) {
  Cluster cluster{{.ranks = 3}};
  const Policy policy;
  const auto algorithm_on = [&](SimulatedCommunicator& comm) {
    SimulatedCall call{cluster, comm, {Operation::bcast, 30'000}, policy};
    EXPECT_TRUE(call.run_and_verify());
    return call.algorithm();
  };
  for (int round = 0; round < 100; ++round) {
    SimulatedCommunicator& comm = cluster.make_communicator({2, 0, 1});
    ASSERT_EQ(algorithm_on(comm), "eager") << round;
    cluster.free(comm);
  }
  testing::internal::CaptureStderr();
  for (int round = 0; round < 30; ++round) cluster.make_communicator({0, 1});
  EXPECT_EQ(algorithm_on(cluster.make_communicator({2, 1})), "native");
  EXPECT_EQ(lines_printed(), 1U);
  EXPECT_EQ(algorithm_on(cluster.world()), "eager");
}

TEST(Execution, AGroupForWhichOneRankHasNoTagsLeftUsesOpenMpi) {
  Cluster cluster{{.ranks = 3, .nodes = 3}};
  while (cluster.process(1).addresses.take() != Addresses::none) {
  }
  SimulatedCommunicator& comm = cluster.make_communicator({2, 1, 0});
  const Policy policy = with_rules(R"({"op": "allreduce", "algorithm": "ring"})");
  for (const auto& [group, expected] : {std::pair{&comm, "native"}, {&cluster.world(), "ring"}}) {
    SimulatedCall call{cluster, *group, large_allreduce, policy};
    ASSERT_TRUE(call.run_and_verify());
    EXPECT_EQ(call.algorithm(), expected);
  }
}

TEST(Execution, ACallThatAllRanksAbandonKeepsItsPlaceAmongOthersInFlight) {
  for (const int nodes : {1, 2}) {
    Cluster cluster{{.ranks = 4, .nodes = nodes, .gpus = 1}};
    SimulatedCall before{cluster, cluster.world(), large_allreduce, Policy{}};
    SimulatedCall after{cluster, cluster.world(), {Operation::alltoallv, 400}, Policy{}};
    std::vector<Task> tasks = before.start_all();
    for (Group& group : cluster.world().groups) tasks.push_back(abandon_call(group, Operation::bcast));
    std::ranges::move(after.start_all(), std::back_inserter(tasks));
    ASSERT_TRUE(cluster.run(std::move(tasks)));
    EXPECT_TRUE(before.verify());
    EXPECT_TRUE(after.verify());
  }
}

TEST(Execution, CallNumbersMayOutgrowTheirBitsInTheFlag) {
  Cluster cluster{{.ranks = 2}};
  for (int call = 0; call < 70'000; ++call) {
    Team first{*cluster.process(0).node, *cluster.world().groups[0].channel(), 0};
    Team second{*cluster.process(1).node, *cluster.world().groups[1].channel(), 0};
    ASSERT_TRUE(first.admitted() && second.admitted());
    ASSERT_FALSE(second.reached(0, 1)) << call;
    if (call != 5 && call < 65'000) continue;  // a slot that no call uses for a whole turn of the numbers
    first.signal(1);
    ASSERT_TRUE(second.reached(0, 1)) << call;
  }
}

}  // namespace
}  // namespace trimtab::simulation
