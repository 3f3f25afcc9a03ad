// Captured calls, on any number of ranks.
#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "tests/streams/lane.hpp"

namespace scenario {
namespace {

// An iteration of a solver: it sends a face each way round a ring, and finds the largest of some numbers meanwhile.
struct Halo {
  Halo(Kind kind, std::size_t face_bytes)
      : bytes{face_bytes},
        out{Buffer{kind, column(static_cast<int>(bytes / 8))}, Buffer{kind, bytes}},
        in{Buffer{kind, bytes}, Buffer{kind, scattered(static_cast<int>(bytes / 8))}},
        own{kind, 16},
        combined{kind, 16} {}

  void enqueue(const Lane& lane) {
    std::array requests{in[0].start(MPIX_Irecv_enqueue, lane.to(previous_rank(), 0)),
                        out[0].start(MPIX_Isend_enqueue, lane.to(next_rank(), 0)),
                        in[1].start(MPIX_Irecv_enqueue, lane.to(next_rank(), 1)),
                        out[1].start(MPIX_Isend_enqueue, lane.to(previous_rank(), 1)), MPI_REQUEST_NULL};
    if (waits_once) {
      MPIX_Iallreduce_enqueue(own.data(), combined.data(), 16, MPI_UINT8_T, MPI_MAX, lane.comm, &requests.back());
    } else {
      MPIX_Allreduce_enqueue(own.data(), combined.data(), 16, MPI_UINT8_T, MPI_MAX, lane.comm);
    }
    MPIX_Waitall_enqueue(5, requests.data(), statuses.data());
  }

  void fill(int round) {
    for (const int side : {0, 1}) out.at(side).hold(payload_of(rank(), 2 * round + side, bytes));
    own.hold(payload_of(rank(), round, 16));
    statuses = {};
  }

  void expect(int round) {
    in[0].expect(payload_of(previous_rank(), 2 * round, bytes));
    in[1].expect(payload_of(next_rank(), 2 * round + 1, bytes));
    expect_status(statuses[2], {next_rank(), 1}, bytes);
    Bytes largest(16);
    for (int other = 0; other < size(); ++other) {
      std::ranges::transform(largest, payload_of(other, round, 16), largest.begin(), std::ranges::max);
    }
    combined.expect(largest);
  }

  void replay(const Lane& lane, const Graph& graph, int round, int launches = 1) {
    fill(round);
    for (int launch = 0; launch < launches; ++launch) lane.launch(graph);
    lane.finish();
    expect(round);
  }

  std::size_t bytes;
  std::array<Buffer, 2> out;
  std::array<Buffer, 2> in;
  Buffer own;
  Buffer combined;
  std::array<MPI_Status, 5> statuses{};
  bool waits_once = false;
};

void each_replay_moves_fresh_data() {
  const Lane lane;
  for (const Kind kind : four_kinds) {
    for (const std::size_t bytes : {64, 40'000}) {
      describe(name_of(kind) + ", " + std::to_string(bytes) + " bytes");
      Halo halo{kind, bytes};
      const Graph graph = lane.record([&] { halo.enqueue(lane); });
      lane.finish();
      halo.in[0].expect_unchanged();
      for (int round = 0; round < 4; ++round) halo.replay(lane, graph, round);
    }
  }
}

// One kernel packs and announces all five calls, and each of the two waits has a kernel that unpacks.
void a_halo_exchange_and_its_allreduce_take_five_nodes_or_three() {
  const Lane lane;
  Halo halo{Kind::device, 32'768};
  for (const bool waits_once : {false, true}) {
    halo.waits_once = waits_once;
    const Graph graph = lane.record([&] { halo.enqueue(lane); });
    CHECK_EQUAL(streams().count_nodes(graph.get()), waits_once ? 3 : 5);
    for (int round = 0; round < 3; ++round) halo.replay(lane, graph, round);
  }
}

// Each launch passes the data one rank on, and calls on the stream itself come between.
void replays_and_other_calls_keep_their_order() {
  const Lane lane;
  constexpr std::size_t bytes = 9000;
  constexpr int launches = 31;
  Buffer own{Kind::device, payload_of(rank(), 0, bytes)};
  const Buffer in{Kind::device, bytes};
  const auto shift = [&] {
    lane.pass_round(own, in);
    lane.copy(own, in);
  };
  const std::array graphs{lane.record(shift), lane.record(shift)};
  for (int launch = 0; launch < launches; ++launch) {
    (launch + rank()) % 3 == 2 ? shift() : lane.launch(graphs.at((launch + rank()) % 3));
  }
  lane.finish();
  own.expect(payload_of((rank() + launches * (size() - 1)) % size(), 0, bytes));
}

// Rank 0 replays all its sends before rank 1 begins, and each has other data. With little room they fill the depot.
void a_sender_replays_ahead_of_its_receiver() {
  if (size() == 1) return;
  const Lane lane;
  constexpr int rounds = 24;
  constexpr std::size_t bytes = 30'000;
  const Buffer all{Kind::device, payload_of(0, 0, rounds * bytes)};
  Buffer own{Kind::device, bytes};
  if (rank() > 1) return;
  const Graph graph = lane.record([&] { rank() == 0 ? lane.send(own) : lane.receive(own); });
  if (rank() == 1) std::this_thread::sleep_for(std::chrono::milliseconds{50});
  const Bytes expected = payload_of(0, 0, rounds * bytes);
  for (std::size_t at = 0; at < rounds * bytes; at += bytes) {
    if (rank() == 0) streams().copy(lane.stream, own.data(), all.data() + at, bytes);
    lane.launch(graph);
    if (rank() == 0) continue;
    lane.finish();
    own.expect({expected.data() + at, expected.data() + at + bytes});
  }
  lane.finish();
}

// The second wait is the first one's sequel, and its message comes much later.
void a_wait_that_follows_another_holds_the_stream_too() {
  if (size() == 1) return;
  const Lane lane;
  constexpr std::size_t bytes = 5000;
  std::array buffers{Buffer{Kind::device, bytes}, Buffer{Kind::device, bytes}};
  if (rank() > 1) return;
  const Graph graph = lane.record([&] {
    if (rank() == 0) return;
    MPI_Request later = buffers[1].start(MPIX_Irecv_enqueue, lane.to(0, 1));
    lane.receive(buffers[0], 0);
    MPIX_Wait_enqueue(&later, MPI_STATUS_IGNORE);
  });
  for (int round = 0; round < 3; ++round) {
    if (rank() == 1) lane.launch(graph);
    for (int tag = 0; rank() == 0 && tag < 2; ++tag) {
      std::this_thread::sleep_for(std::chrono::milliseconds{10});
      buffers.at(tag).hold(payload_of(tag, round, bytes));
      lane.send(buffers.at(tag), tag);
      lane.finish();
    }
    lane.finish();
    for (const int tag : {0, 1}) buffers.at(tag).expect(payload_of(tag, round, bytes));
  }
}

// Another stream writes the second send's buffer, so that send must not be fused with the call before it.
void a_capture_forks_and_joins() {
  const Lane lane;
  void* const side = streams().create();
  constexpr std::size_t bytes = 5000;
  Buffer source{Kind::device, bytes};
  const Buffer out{Kind::device, bytes};
  Buffer in{Kind::device, bytes};
  const Graph graph = lane.record([&] {
    std::array requests{in.start(MPIX_Irecv_enqueue, lane.to(previous_rank())), MPI_REQUEST_NULL};
    streams().follow(side, lane.stream);
    streams().copy(side, out.data(), source.data(), bytes);
    streams().follow(lane.stream, side);
    requests[1] = out.start(MPIX_Isend_enqueue, lane.to(next_rank()));
    MPIX_Waitall_enqueue(2, requests.data(), MPI_STATUSES_IGNORE);
  });
  for (int round = 0; round < 3; ++round) {
    source.hold(payload_of(rank(), round, bytes));
    streams().launch(graph.get(), side);
    streams().synchronize(side);
    in.expect(payload_of(previous_rank(), round, bytes));
  }
  streams().destroy(side);
}

// They are more than one kernel takes.
void a_graph_has_a_hundred_messages() {
  const Lane lane;
  constexpr int messages = 100;
  constexpr int bytes = 1100;
  Buffer out{Kind::device, std::size_t{messages} * bytes};
  Buffer in{Kind::device, std::size_t{messages} * bytes};
  const Graph graph = lane.record([&] {
    std::vector<MPI_Request> requests;
    for (int at = 0; at < messages * bytes; at += bytes) {
      MPIX_Irecv_enqueue(in.data() + at, bytes, MPI_BYTE, previous_rank(), 0, lane.comm, &requests.emplace_back());
      MPIX_Isend_enqueue(out.data() + at, bytes, MPI_BYTE, next_rank(), 0, lane.comm, &requests.emplace_back());
    }
    MPIX_Waitall_enqueue(2 * messages, requests.data(), MPI_STATUSES_IGNORE);
  });
  for (int round = 0; round < 2; ++round) {
    out.hold(payload_of(rank(), round, out.count()));
    lane.launch(graph);
    lane.finish();
    in.expect(payload_of(previous_rank(), round, in.count()));
  }
}

void a_graph_outlives_its_handles_and_its_launch_outlives_it() {
  Lane lane;
  Halo halo{Kind::device, 4000};
  Graph graph = lane.record([&] { halo.enqueue(lane); });
  halo.out[0].free_type();
  MPI_Comm_free(&lane.comm);
  MPIX_Stream_free(&lane.name);
  halo.replay(lane, graph, 0);
  halo.fill(1);
  Barrage barrage{lane};
  lane.launch(graph);
  graph.reset();
  std::this_thread::sleep_for(std::chrono::milliseconds{5});
  MPIX_Stream_progress(MPIX_STREAM_NULL);
  barrage.lift();
  lane.finish();
  halo.expect(1);
}

// Runs `batches` after a fifth as many, and allows less growth of the heap than the smallest block for each step.
void expect_flat_memory(int batches, int steps_a_batch, const std::function<void(int)>& run_batch) {
  const auto heap_bytes = [] {
    std::this_thread::sleep_for(std::chrono::milliseconds{20});  // until the last graphs have been let go of
    MPIX_Stream_progress(MPIX_STREAM_NULL);
    return static_cast<long long>(::mallinfo2().uordblks);
  };
  for (int batch = 0; batch < batches / 5; ++batch) run_batch(batch);
  const long long before = heap_bytes();
  for (int batch = 0; batch < batches; ++batch) run_batch(batch);
  const long long growth = heap_bytes() - before;
  check(growth < 24LL * batches * steps_a_batch + (16 << 10), "the heap grew by " + std::to_string(growth) + " bytes");
}

// The option replays= gives their number.
void memory_stays_flat_over_many_replays() {
  const Lane lane;
  Halo halo{Kind::device, 2048};
  const Graph graph = lane.record([&] { halo.enqueue(lane); });
  constexpr int launches = 50;
  expect_flat_memory(std::stoi(option("replays", "1000")) / launches, launches,
                     [&](int round) { halo.replay(lane, graph, round, launches); });
}

// Each call or graph has over a kilobyte of the heap.
void memory_stays_flat_as_calls_and_graphs_come_and_go() {
  const Lane lane;
  Halo halo{Kind::device, 2048};
  expect_flat_memory(50, 10, [&](int round) {
    halo.enqueue(lane);
    lane.finish();
    halo.replay(lane, lane.record([&] { halo.enqueue(lane); }), round);
  });
}

void memory_stays_flat_over_many_enqueued_collectives() {
  const Lane lane;
  Buffer own{Kind::device, 1};
  Buffer largest{Kind::device, 1};
  constexpr int calls = 100;
  expect_flat_memory(20, calls, [&](int round) {
    own.hold(Bytes(1, static_cast<Bytes::value_type>(round + rank())));
    for (int call = 0; call < calls; ++call) {
      MPIX_Allreduce_enqueue(own.data(), largest.data(), 1, MPI_UINT8_T, MPI_MAX, lane.comm);
    }
    lane.finish();
    largest.expect(Bytes(1, static_cast<Bytes::value_type>(round + size() - 1)));
  });
}

}  // namespace

std::vector<Group> graph_groups() {
  return {
      {"graphs",
       {SCENARIO(each_replay_moves_fresh_data), SCENARIO(replays_and_other_calls_keep_their_order),
        SCENARIO(a_sender_replays_ahead_of_its_receiver), SCENARIO(a_wait_that_follows_another_holds_the_stream_too),
        SCENARIO(a_capture_forks_and_joins), SCENARIO(a_graph_has_a_hundred_messages),
        SCENARIO(a_graph_outlives_its_handles_and_its_launch_outlives_it)}},
      {"flat",
       {SCENARIO(memory_stays_flat_over_many_replays), SCENARIO(memory_stays_flat_as_calls_and_graphs_come_and_go),
        SCENARIO(memory_stays_flat_over_many_enqueued_collectives)}},
      {"", {SCENARIO(a_halo_exchange_and_its_allreduce_take_five_nodes_or_three)}}};
}

}  // namespace scenario
