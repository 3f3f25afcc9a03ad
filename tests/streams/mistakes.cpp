// Calls that are refused, and enqueued work that fails.
#include <unistd.h>

#include <cstdlib>
#include <string>
#include <trimtab_stream.hpp>

#include "tests/streams/lane.hpp"

namespace scenario {
namespace {

constexpr int unsupported = MPI_ERR_UNSUPPORTED_OPERATION;

void expect_lane_works(const Lane& lane) {
  const Buffer out{Kind::device, payload_of(rank(), 7, 5000)};
  Buffer in{Kind::device, 5000};
  lane.pass_round(out, in);
  CHECK_EQUAL(lane.finish(), MPI_SUCCESS);
  in.expect(payload_of(previous_rank(), 7, 5000));
}

void bad_streams_and_hints_are_refused() {
  ExpectedErrors errors;
  MPIX_Stream name = MPIX_STREAM_NULL;
  for (const auto& [key, value] :
       {std::pair{"type", "cudaStream_t"}, {"type", "hipStream_t"}, {"trimtab_assert_enqueued_pairs", "yes"}}) {
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    MPI_Info_set(info, "value", "not hexadecimal!");
    errors.expect(MPIX_Stream_create(info, &name), MPI_ERR_INFO_VALUE, MPI_COMM_WORLD);
    MPI_Info_free(&info);
  }
  errors.expect(MPIX_Stream_create(MPI_INFO_NULL, nullptr), MPI_ERR_ARG, MPI_COMM_WORLD);
  errors.expect(MPIX_Stream_free(&name), MPI_ERR_ARG, MPI_COMM_WORLD);
  errors.expect(MPIX_Stream_progress(12345), MPI_ERR_ARG, MPI_COMM_WORLD);
  MPI_Comm comm = MPI_COMM_NULL;
  errors.expect(MPIX_Stream_comm_create(MPI_COMM_WORLD, rank() == 1 ? 12345 : MPIX_STREAM_NULL, &comm), MPI_ERR_ARG,
                MPI_COMM_WORLD);
  errors.expect(MPIX_Barrier_enqueue(MPI_COMM_WORLD), MPI_ERR_COMM, MPI_COMM_WORLD);
  errors.expect(MPIX_Barrier_enqueue(MPI_COMM_NULL), MPI_ERR_COMM, MPI_COMM_WORLD);
}

// Rank 1 has no stream, and makes plain calls.
void a_rank_without_a_stream_gets_messages_but_no_collective() {
  const Lane lane;
  MPI_Comm comm = MPI_COMM_NULL;
  MPIX_Stream_comm_create(MPI_COMM_WORLD, rank() == 0 ? lane.name : MPIX_STREAM_NULL, &comm);
  const Case one = Case::next_from(0, Kind::device, Kind::device, large_bytes);
  Buffer own = one.buffer();
  if (rank() == 0) own.call(MPIX_Send_enqueue, {1, 0, comm});
  if (rank() == 1) own.receive(one.payload, {0, 0, comm});
  lane.finish();
  ExpectedErrors errors;
  errors.expect(MPIX_Barrier_enqueue(comm), rank() == 0 ? unsupported : MPI_ERR_COMM, comm);
  MPI_Comm_free(&comm);
}

void refuse_bad_arguments(const Lane& lane, std::byte* data) {
  ExpectedErrors errors;
  MPI_Comm comm = lane.comm;
  errors.expect(MPIX_Send_enqueue(data, -1, MPI_BYTE, peer(), 0, comm), MPI_ERR_COUNT, comm);
  errors.expect(MPIX_Send_enqueue(data, 1, MPI_DATATYPE_NULL, peer(), 0, comm), MPI_ERR_TYPE, comm);
  errors.expect(MPIX_Send_enqueue(data, 1, MPI_BYTE, MPI_ANY_SOURCE, 0, comm), MPI_ERR_RANK, comm);
  errors.expect(MPIX_Recv_enqueue(data, 1, MPI_BYTE, peer(), -5, comm, MPI_STATUS_IGNORE), MPI_ERR_TAG, comm);
  errors.expect(MPIX_Recv_enqueue(nullptr, 1, MPI_BYTE, peer(), 0, comm, MPI_STATUS_IGNORE), MPI_ERR_BUFFER, comm);
  errors.expect(MPIX_Irecv_enqueue(data, 1, MPI_BYTE, peer(), 0, comm, nullptr), MPI_ERR_REQUEST, comm);
  errors.expect(MPIX_Allreduce_enqueue(MPI_IN_PLACE, data, -1, MPI_INT, MPI_SUM, comm), MPI_ERR_COUNT, comm);
  errors.expect(MPIX_Allreduce_enqueue(MPI_IN_PLACE, data, 1, MPI_FLOAT, MPI_BAND, comm), MPI_ERR_OP, comm);
  errors.expect(MPIX_Iallreduce_enqueue(MPI_IN_PLACE, data, 1, MPI_INT, MPI_SUM, comm, nullptr), MPI_ERR_REQUEST, comm);
  errors.expect(MPIX_Bcast_enqueue(data, 1, MPI_INT, size(), comm), MPI_ERR_ROOT, comm);
}

void bad_arguments_are_refused_at_once() {
  const Lane lane;
  const Buffer own{Kind::device, 8};
  refuse_bad_arguments(lane, own.data());
  MPIX_Barrier_enqueue(lane.comm);
  expect_lane_works(lane);
  const Graph graph = lane.record([&] { refuse_bad_arguments(lane, own.data()); });
  CHECK_EQUAL(streams().count_nodes(graph.get()), 0);
}

void requests_need_their_own_wait() {
  const Lane lane;
  const Buffer own{Kind::device, 8};
  ExpectedErrors errors;
  int word = 0;
  MPI_Request plain = MPI_REQUEST_NULL;
  MPI_Recv_init(&word, 1, MPI_INT, peer(), 0, MPI_COMM_WORLD, &plain);
  errors.expect(MPIX_Wait_enqueue(&plain, MPI_STATUS_IGNORE), MPI_ERR_REQUEST, MPI_COMM_WORLD);
  MPI_Request_free(&plain);

  std::array<MPI_Request, 2> twice{};
  twice.fill(own.start(MPIX_Irecv_enqueue, lane.to()));
  errors.expect(MPIX_Waitall_enqueue(2, twice.data(), MPI_STATUSES_IGNORE), MPI_ERR_REQUEST, MPI_COMM_WORLD);
  MPI_Request sent = own.start(MPIX_Isend_enqueue, lane.to());
  MPI_Request_free(&sent);
  CHECK_EQUAL(lane.finish(), MPI_SUCCESS);
  CHECK_EQUAL(class_of(MPI_Wait(twice.data(), MPI_STATUS_IGNORE)), MPI_ERR_REQUEST);
  if (twice[0] != MPI_REQUEST_NULL) MPI_Request_free(twice.data());
  errors.handled.clear();
  errors.expect(lane.finish(), MPI_ERR_REQUEST, lane.comm);
  expect_lane_works(lane);
}

void what_cannot_be_captured_leaves_the_capture_usable() {
  const Lane lane;
  constexpr std::size_t bytes = 5000;
  Buffer out{Kind::device, payload_of(rank(), 0, bytes)};
  Buffer in{Kind::device, bytes};
  Buffer early{Kind::device, bytes};
  std::array before{early.start(MPIX_Irecv_enqueue, lane.to(peer(), 1)),
                    out.start(MPIX_Isend_enqueue, lane.to(peer(), 1))};
  const Graph graph = lane.record([&] {
    ExpectedErrors errors;
    MPI_Request receiving = in.start(MPIX_Irecv_enqueue, lane.to());
    MPIX_Stream name = MPIX_STREAM_NULL;
    MPI_Comm comm = MPI_COMM_NULL;
    errors.expect(name_stream(lane.stream, &name), unsupported, MPI_COMM_WORLD);
    errors.expect(MPIX_Stream_comm_create(MPI_COMM_WORLD, lane.name, &comm), unsupported, MPI_COMM_WORLD);
    errors.expect(MPIX_Waitall_enqueue(2, before.data(), MPI_STATUSES_IGNORE), unsupported, lane.comm);
    errors.expect(out.call(MPI_Send, lane.to()), unsupported, lane.comm);
    errors.expect(in.call(MPI_Recv, lane.to(), MPI_STATUS_IGNORE), unsupported, lane.comm);
    errors.expect(MPI_Allreduce(MPI_IN_PLACE, in.data(), 1, MPI_INT, MPI_SUM, lane.comm), unsupported, lane.comm);
    CHECK_EQUAL(MPI_Barrier(lane.comm), MPI_SUCCESS);
    lane.send(out);
    MPIX_Wait_enqueue(&receiving, MPI_STATUS_IGNORE);
    CHECK(errors.handled.empty());
  });
  MPIX_Waitall_enqueue(2, before.data(), MPI_STATUSES_IGNORE);
  lane.finish();
  early.expect(payload_of(peer(), 0, bytes));
  out.hold(payload_of(rank(), 1, bytes));
  lane.launch(graph);
  lane.finish();
  in.expect(payload_of(peer(), 1, bytes));
}

void a_captured_request_ends_with_its_capture() {
  const Lane lane;
  const Buffer own{Kind::device, 8};
  MPI_Request request = MPI_REQUEST_NULL;
  const Graph graph = lane.record([&] { request = own.start(MPIX_Isend_enqueue, lane.to()); });
  ExpectedErrors errors;
  errors.expect(MPIX_Wait_enqueue(&request, MPI_STATUS_IGNORE), unsupported, lane.comm);
  MPI_Request_free(&request);
  errors.expect(lane.finish(), MPI_ERR_REQUEST, lane.comm);
}

void a_spoilt_capture_takes_no_call() {
  const Lane lane;
  const Buffer own{Kind::device, 8};
  ExpectedErrors errors;
  streams().begin_capture(lane.stream);
  lane.send(own);
  streams().synchronize(lane.stream);
  errors.expect(own.call(MPIX_Send_enqueue, lane.to()), MPI_ERR_OTHER, lane.comm);
  CHECK(streams().end_capture(lane.stream) == nullptr);
  expect_lane_works(lane);
}

void a_message_that_is_too_long_fails_the_next_call() {
  const Lane lane;
  for (const std::size_t bytes : {std::size_t{16}, std::size_t{3000}, large_bytes}) {
    for (const auto& [kind, is_captured] :
         {std::pair{Kind::device, false}, {Kind::device, true}, {Kind::host, false}}) {
      const Case one = Case::next(Kind::device, kind, bytes, is_captured ? "captured" : "");
      Buffer own = one.sends() ? one.buffer() : one.buffer(dense(bytes / 2));
      MPI_Status status{};
      const auto call = [&] { one.sends() ? lane.send(own) : lane.receive(own, 0, &status); };
      const Graph graph = is_captured ? lane.record(call) : nullptr;
      Barrage barrage{lane};
      is_captured ? lane.launch(graph) : call();
      barrage.lift();
      streams().synchronize(lane.stream);
      if (!one.sends()) {
        ExpectedErrors errors;
        errors.expect(own.call(MPIX_Send_enqueue, lane.to(MPI_PROC_NULL)), MPI_ERR_TRUNCATE, lane.comm);
        CHECK_EQUAL(status.MPI_ERROR, MPI_ERR_TRUNCATE);
        own.expect({one.payload.data(), one.payload.data() + bytes / 2});
      }
      expect_lane_works(lane);
    }
  }
}

void the_class_keeps_a_request_whose_call_hears_of_a_failure() {
  const Lane lane;
  const trimtab::StreamCommunicator comm{MPI_COMM_WORLD, static_cast<CUstream_st*>(lane.stream)};
  const Buffer out{Kind::device, payload_of(rank(), 0, 8)};
  Buffer in{Kind::device, 8};
  const auto exchange = [&](std::size_t room) {
    comm.wait({comm.irecv(in.data(), room, previous_rank()), comm.isend(out.data(), 8, next_rank())});
  };
  const ExpectedErrors errors;
  Barrage barrage{lane};
  exchange(4);
  barrage.lift();
  streams().synchronize(lane.stream);
  int code = MPI_SUCCESS;
  try {
    exchange(8);
  } catch (const trimtab::StreamError& error) {
    code = error.code();
  }
  CHECK_EQUAL(class_of(code), MPI_ERR_TRUNCATE);
  streams().synchronize(lane.stream);
  comm.check();
  in.expect(payload_of(previous_rank(), 0, 8));
}

void a_failure_outlives_its_communicator() {
  Lane lane;
  const Buffer own{Kind::device, rank() == 0 ? 16U : 8U};
  Barrage barrage{lane};
  rank() == 0 ? lane.send(own) : lane.receive(own);
  MPI_Comm_free(&lane.comm);
  barrage.lift();
  streams().synchronize(lane.stream);
  const ExpectedErrors errors;
  CHECK_EQUAL(class_of(MPIX_Stream_free(&lane.name)), rank() == 0 ? MPI_SUCCESS : MPI_ERR_TRUNCATE);
  CHECK_EQUAL(std::ssize(errors.handled), rank());
}

// On any number of ranks from two.
void a_collective_that_one_rank_gets_wrong_fails_the_others() {
  for (const int count : {4, 100'000}) {
    const Lane lane;
    const Buffer own{Kind::device, count * sizeof(int)};
    const ExpectedErrors errors;
    Barrage barrage{lane};
    const int status =
        MPIX_Allreduce_enqueue(MPI_IN_PLACE, own.data(), rank() == 1 ? -1 : count, MPI_INT, MPI_SUM, lane.comm);
    barrage.lift();
    CHECK_EQUAL(class_of(status), rank() == 1 ? MPI_ERR_COUNT : MPI_SUCCESS);
    CHECK_EQUAL(class_of(lane.finish()), rank() == 1 ? MPI_SUCCESS : MPI_ERR_OTHER);
    meet();
  }
}

// The class that the call gives, or else the next one once the stream is done.
int fate_of(const Lane& lane, int status) {
  const int later = lane.finish();
  return class_of(status != MPI_SUCCESS ? status : later);
}

// As many chunks on both ranks, and then not.
void ranks_that_disagree_on_a_size_all_fail() {
  for (const int other_count : {200'000, 3'000'000, 4}) {
    const Lane lane;
    const int count = rank() == 1 ? other_count : 100'000;
    const Buffer own{Kind::device, count * sizeof(int)};
    const ExpectedErrors errors;
    const int fate =
        fate_of(lane, MPIX_Allreduce_enqueue(MPI_IN_PLACE, own.data(), count, MPI_INT, MPI_SUM, lane.comm));
    CHECK(fate == MPI_ERR_TRUNCATE || fate == MPI_ERR_OTHER);
    meet();
  }
}

void a_refusal_among_neighbours_fails_the_others() {
  const int length = size();
  const int periodic = 1;
  MPI_Comm ring = MPI_COMM_NULL;
  MPI_Cart_create(MPI_COMM_WORLD, 1, &length, &periodic, 0, &ring);
  for (const int count : {4, 100'000}) {
    const Lane lane{ring};
    const Buffer out{Kind::device, count * sizeof(int)};
    const Buffer in{Kind::device, 2 * sizeof(int) * count};
    const ExpectedErrors errors;
    const auto gather = [&](int given) {
      return fate_of(lane,
                     MPIX_Neighbor_allgather_enqueue(out.data(), given, MPI_INT, in.data(), count, MPI_INT, lane.comm));
    };
    CHECK_EQUAL(gather(-1), MPI_ERR_COUNT);
    CHECK_EQUAL(gather(count), MPI_SUCCESS);
    CHECK_EQUAL(gather(rank() == 1 ? -1 : count), rank() == 1 ? MPI_ERR_COUNT : MPI_ERR_OTHER);
    CHECK_EQUAL(gather(count), MPI_ERR_OTHER);
    meet();
  }
  MPI_Comm_free(&ring);
}

// For a table that takes NCCL. Its first call may wait for the peers, and the others may be enqueued long before.
void a_refusal_ends_nccl_for_its_communicator() {
  ::setenv("NCCL_HOSTID", ("host" + std::to_string(rank())).c_str(), 1);
  constexpr int count = 10'000;
  const Buffer own{Kind::device, count * sizeof(int)};
  for (const bool is_first : {true, false}) {
    const Lane lane;
    const ExpectedErrors errors;
    const auto sum = [&](int given) {
      return MPIX_Allreduce_enqueue(MPI_IN_PLACE, own.data(), given, MPI_INT, MPI_SUM, lane.comm);
    };
    const int wrong = rank() == 1 ? -1 : count;
    if (is_first) {
      CHECK_EQUAL(fate_of(lane, sum(wrong)), rank() == 1 ? MPI_ERR_COUNT : MPI_ERR_OTHER);
    } else {
      CHECK_EQUAL(fate_of(lane, sum(-1)), MPI_ERR_COUNT);
      CHECK_EQUAL(fate_of(lane, sum(count)), MPI_SUCCESS);
      Barrage barrage{lane};
      CHECK_EQUAL(class_of(sum(wrong)), rank() == 1 ? MPI_ERR_COUNT : MPI_SUCCESS);
      CHECK_EQUAL(sum(count), MPI_SUCCESS);
      barrage.lift();
      CHECK_EQUAL(class_of(lane.finish()), MPI_ERR_OTHER);
    }
    CHECK_EQUAL(fate_of(lane, sum(count)), MPI_ERR_OTHER);
    expect_lane_works(lane);
    meet();
  }
}

// For a table that takes NCCL.
void the_per_thread_stream_goes_without_nccl() {
  ::setenv("NCCL_HOSTID", ("host" + std::to_string(rank())).c_str(), 1);
  constexpr std::size_t bytes = 40'000;
  const Lane lane{MPI_COMM_WORLD, streams().per_thread()};
  const Buffer source{Kind::device, payload_of(rank(), 0, bytes)};
  Buffer own{Kind::device, bytes};
  lane.copy(own, source);
  MPIX_Bcast_enqueue(own.data(), own.count(), own.type(), 1, lane.comm);
  lane.finish();
  own.expect(payload_of(1, 0, bytes));
}

// For a GPU that takes faults. The first receive has been launched when its wait is refused, so it ends when its
// message comes. That must not let the stream past the second.
void a_refused_wait_opens_no_later_one() {
  const Lane lane;
  const Buffer first{Kind::device, 8};
  Buffer second{Kind::device, payload_of(rank(), 0, 8)};
  const auto let_the_stream_run = [] {
    meet();
    ::usleep(30'000);
  };
  if (rank() == 0) {
    REQUIRE(gpu()->inject("next_wait"));
    ExpectedErrors{}.expect(first.call(MPIX_Recv_enqueue, lane.to(1, 1), MPI_STATUS_IGNORE), MPI_ERR_OTHER, lane.comm);
    lane.receive(second, 2);
  }
  let_the_stream_run();
  if (rank() == 1) lane.send(first, 1);
  if (rank() == 1) lane.finish();
  let_the_stream_run();
  if (rank() == 0) CHECK(!streams().is_idle(lane.stream));
  meet();
  if (rank() == 1) lane.send(second, 2);
  lane.finish();
  second.expect(payload_of(1, 0, 8));
}

// Comes last in its job, whose GPU takes faults.
void a_call_without_memory_to_stage_it_is_refused() {
  const Lane lane;
  constexpr int bytes = 20 << 20;
  std::byte* const large = gpu()->allocate(Kind::device, bytes);
  REQUIRE(gpu()->inject("pinned"));
  const auto attempt = [&] {
    ExpectedErrors{}.expect(MPIX_Send_enqueue(large, bytes, MPI_BYTE, peer(), 0, lane.comm), MPI_ERR_OTHER, lane.comm);
  };
  attempt();
  CHECK_EQUAL(streams().count_nodes(lane.record(attempt).get()), 0);
  expect_lane_works(lane);
}

// Comes last in its job, whose end has to release the stream.
void a_receive_is_never_matched() {
  static const Lane& lane = *new Lane;
  static const Buffer& own = *new Buffer{Kind::device, 8};
  if (rank() == 0) lane.receive(own);
}

// Comes last in its job, whose end has to see it through.
void nobody_waits_for_the_stream() {
  static const Lane& lane = *new Lane;
  static const Buffer& out = *new Buffer{Kind::device, large_bytes};
  static const Buffer& in = *new Buffer{Kind::device, large_bytes};
  lane.pass_round(out, in);
  lane.launch(*new Graph{lane.record([] { lane.pass_round(out, in); })});
}

// Comes last in its job. The message lies in the sender's memory until long after that has come to its end.
void a_receiver_is_late_at_the_end() {
  static const Lane& lane = *new Lane;
  static const Buffer& own = *new Buffer{Kind::device, payload_of(rank(), 0, 5000)};
  static Bytes& landed = *new Bytes(5000);
  if (rank() == 0) {
    lane.send(own);
    return;
  }
  streams().call(lane.stream, [](void* /*none*/) { ::usleep(300'000); }, nullptr);
  MPIX_Recv_enqueue(landed.data(), 5000, MPI_BYTE, 0, 0, lane.comm, MPI_STATUS_IGNORE);
  std::atexit([] {
    if (landed != payload_of(0, 0, 5000)) std::_Exit(1);
  });
}

}  // namespace

std::vector<Group> enqueued_mistake_groups() {
  return {
      {"enqueued_mistakes",
       {SCENARIO(bad_streams_and_hints_are_refused), SCENARIO(a_rank_without_a_stream_gets_messages_but_no_collective),
        SCENARIO(bad_arguments_are_refused_at_once), SCENARIO(requests_need_their_own_wait),
        SCENARIO(what_cannot_be_captured_leaves_the_capture_usable), SCENARIO(a_captured_request_ends_with_its_capture),
        SCENARIO(a_spoilt_capture_takes_no_call), SCENARIO(a_message_that_is_too_long_fails_the_next_call),
        SCENARIO(a_failure_outlives_its_communicator),
        SCENARIO(the_class_keeps_a_request_whose_call_hears_of_a_failure),
        SCENARIO(a_refusal_among_neighbours_fails_the_others),
        SCENARIO(a_collective_that_one_rank_gets_wrong_fails_the_others),
        SCENARIO(ranks_that_disagree_on_a_size_all_fail)}},
      {"",
       {SCENARIO(a_receive_is_never_matched), SCENARIO(nobody_waits_for_the_stream),
        SCENARIO(a_receiver_is_late_at_the_end), SCENARIO(a_refusal_ends_nccl_for_its_communicator),
        SCENARIO(the_per_thread_stream_goes_without_nccl), SCENARIO(a_refused_wait_opens_no_later_one),
        SCENARIO(a_call_without_memory_to_stage_it_is_refused)}}};
}

}  // namespace scenario
