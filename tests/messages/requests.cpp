// Completing, cancelling and freeing requests, and freeing what they refer to.
#include <algorithm>
#include <random>

#include "tests/messages/buffer.hpp"
#include "tests/messages/completion.hpp"

namespace scenario {
namespace {

// Both ranks hold the same array: a receive and a send for each row, then requests that are no messages of theirs.
class MixedRequests {
 public:
  MixedRequests() {
    for (int tag = 0; tag < std::ssize(rows); ++tag) {
      const Row& row = rows.at(tag);
      const std::array payloads{next_payload(row.bytes), next_payload(row.bytes)};
      expected_.push_back(payloads.at(peer()));
      buffers_.emplace_back(row.kind, row.bytes + 8);
      array.push_back(buffers_.back().start(row.persistent ? MPI_Recv_init : MPI_Irecv, {peer(), tag}));
      buffers_.emplace_back(row.kind, payloads.at(rank()));
      array.push_back(buffers_.back().start(row.persistent ? MPI_Send_init : MPI_Isend, {peer(), tag}));
      if (row.persistent) MPI_Startall(2, &array[array.size() - 2]);
    }
    MPI_Ibarrier(MPI_COMM_WORLD, &array.emplace_back());
    array.push_back(buffers_.back().start(MPI_Isend, {MPI_PROC_NULL}));
    array.push_back(MPI_REQUEST_NULL);
    array.push_back(buffers_.back().start(MPI_Recv_init));
    started_ = array;
  }
  MixedRequests(const MixedRequests&) = delete;
  MixedRequests& operator=(const MixedRequests&) = delete;
  ~MixedRequests() {
    for (int index = 0; index < std::ssize(array); ++index) {
      if (is_persistent(index)) MPI_Request_free(&array[index]);
    }
  }

  void expect_done(int index, const MPI_Status* status) {
    CHECK(array[index] == (is_persistent(index) ? started_[index] : MPI_REQUEST_NULL));
    const int tag = index / 2;
    if (index >= active && status != nullptr) {
      expect_status(*status, {MPI_ANY_SOURCE, MPI_ANY_TAG}, 0);
      CHECK(status->MPI_SOURCE == MPI_ANY_SOURCE && status->MPI_TAG == MPI_ANY_TAG);
    }
    if (tag >= std::ssize(rows)) return;
    if (index % 2 == 1) {
      buffers_[index].overwrite();
      return;
    }
    buffers_[index].expect(expected_[tag]);
    if (status != nullptr) expect_status(*status, {peer(), tag}, rows.at(tag).bytes);
  }

  struct Row {
    Kind kind;
    std::size_t bytes;
    bool persistent;
  };
  static constexpr std::array rows{
      Row{Kind::host, 8, false},           Row{Kind::device, large_bytes, false}, Row{Kind::device, 100, false},
      Row{Kind::host, large_bytes, false}, Row{Kind::device, large_bytes, true},  Row{Kind::host, 8, true}};
  static constexpr int active = 2 * rows.size() + 2;
  std::vector<MPI_Request> array;

 private:
  [[nodiscard]] bool is_persistent(int index) const {
    return index / 2 < std::ssize(rows) ? rows.at(index / 2).persistent : index + 1 == std::ssize(array);
  }

  std::vector<Bytes> expected_;
  std::vector<Buffer> buffers_;
  std::vector<MPI_Request> started_;
};

void complete_mixed_requests(const Form& form, bool wants_statuses) {
  MixedRequests requests;
  const bool only_active = form.completes == Completes::any || form.completes == Completes::some;
  std::vector<int> reported;
  const int total = only_active ? MixedRequests::active : static_cast<int>(requests.array.size());
  while (std::ssize(reported) < total) {
    const Completion done = complete(form, requests.array, static_cast<int>(reported.size()), wants_statuses);
    CHECK(!done.indices.empty());
    if (done.indices.empty()) return;
    for (std::size_t at = 0; at < done.indices.size(); ++at) {
      requests.expect_done(done.indices[at], wants_statuses ? &done.statuses[at] : nullptr);
      reported.push_back(done.indices[at]);
    }
  }
  std::ranges::sort(reported);
  for (int index = 0; index < total; ++index) CHECK_EQUAL(reported[index], index);
  if (only_active) CHECK(complete(form, requests.array, 0, wants_statuses).indices.empty());
}

void every_form_on_mixed_requests() {
  for (const Form& form : all_forms) {
    for (const bool wants_statuses : {true, false}) {
      describe(std::string{form.name} + (wants_statuses ? "" : " without statuses"));
      complete_mixed_requests(form, wants_statuses);
    }
  }
}

void a_failed_test_of_all_changes_no_request() {
  for_usual_cases("", [](const Case& one) {
    Buffer own = one.buffer();
    const Buffer never{Kind::device, 8};
    std::vector requests{one.start(own), never.start(MPI_Irecv, {peer(), 1})};
    const std::vector before = requests;
    int flag = 0;
    while (flag == 0) MPI_Request_get_status(requests[0], &flag, MPI_STATUS_IGNORE);
    MPI_Testall(2, requests.data(), &flag, MPI_STATUSES_IGNORE);
    CHECK(flag == 0 && requests == before);
    MPI_Cancel(&requests[1]);
    wait(requests[1]);
    one.finish(own, requests[0]);
  });
}

// The receiver has started its request. The message is sent once `attempt` calls meet().
void for_early_receives(const std::function<void(const Case&, Buffer&, MPI_Request&, bool persistent)>& attempt) {
  for (const bool persistent : {false, true}) {
    for_usual_cases(persistent ? "persistent" : "", [&](const Case& one) {
      Buffer own = one.buffer();
      if (one.sends()) {
        meet();
        own.send();
        return;
      }
      MPI_Request request = own.start(persistent ? MPI_Recv_init : MPI_Irecv);
      if (persistent) MPI_Start(&request);
      attempt(one, own, request, persistent);
      one.finish(own, request);
      if (persistent) MPI_Request_free(&request);
    });
  }
}

void status_without_completion() {
  for_early_receives([](const Case& one, Buffer& own, MPI_Request& request, bool /*persistent*/) {
    int flag = 0;
    MPI_Status status{};
    MPI_Request_get_status(request, &flag, &status);
    CHECK_EQUAL(flag, 0);
    meet();
    while (flag == 0) MPI_Request_get_status(request, &flag, &status);
    own.expect(one.payload);
    expect_status(status, {}, one.bytes());
  });
}

bool cancels(MPI_Request& request) {
  int cancelled = 0;
  MPI_Cancel(&request);
  const MPI_Status status = wait(request);
  MPI_Test_cancelled(&status, &cancelled);
  return cancelled != 0;
}

void cancelled_receives_take_nothing() {
  for_early_receives([](const Case& /*one*/, Buffer& own, MPI_Request& request, bool persistent) {
    CHECK(cancels(request));
    own.expect_unchanged();
    meet();
    if (!persistent) request = own.start(MPI_Irecv);
    if (persistent) MPI_Start(&request);
  });
}

void a_late_cancel_loses_no_message() {
  for_usual_cases("", [](const Case& one) {
    Buffer own = one.buffer();
    if (one.sends()) {
      own.send();
      return;
    }
    MPI_Probe(peer(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Request request = own.start(MPI_Irecv);
    if (cancels(request)) own.receive(one.payload);
    own.expect(one.payload);
  });
}

// Open MPI cancels no send, and its wait then needs the receiver.
void a_cancelled_send_arrives_or_says_so() {
  for_usual_cases("", [](const Case& one) {
    Buffer own = one.buffer();
    MPI_Request request = one.start(own);
    int cancelled = one.sends() && cancels(request) ? 1 : 0;
    MPI_Bcast(&cancelled, 1, MPI_INT, one.sender, MPI_COMM_WORLD);
    if (cancelled == 0 && !one.sends()) one.finish(own, request);
    if (cancelled == 1 && !one.sends()) CHECK(cancels(request));
    meet();
  });
}

void freed_requests_still_deliver() {
  for (const bool persistent : {false, true}) {
    for_usual_cases(persistent ? "persistent" : "", [&](const Case& one) {
      Buffer own = one.buffer();
      MPI_Request request = persistent ? one.prepare(own) : one.start(own);
      if (persistent) MPI_Start(&request);
      MPI_Request_free(&request);
      CHECK(request == MPI_REQUEST_NULL);
      for (int found = 0; !one.sends() && !own.holds(one.payload);) {
        MPI_Iprobe(peer(), 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
      }
      meet();
    });
  }
}

void a_freed_receive_releases_the_sender() {
  for_usual_cases("", [](const Case& one) {
    Buffer own = one.buffer();
    if (one.sends()) {
      own.call(MPI_Ssend, {});
    } else {
      MPI_Request request = own.start(MPI_Irecv);
      MPI_Request_free(&request);
    }
    for (int arrived = 0; arrived == 0;) {
      arrived = own.holds(one.payload) ? 1 : 0;
      MPI_Allreduce(MPI_IN_PLACE, &arrived, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    }
  });
}

// Their handles come back at once, for another type and another order of ranks.
void type_and_communicator_freed_while_pending() {
  for (const bool persistent : {false, true}) {
    const auto attempt = [&](const Case& one) {
      const int blocks = static_cast<int>(one.bytes() / 8);
      Buffer own = one.buffer(column(blocks, one.sends() ? 3 : 4));
      Envelope envelope;
      MPI_Comm_dup(MPI_COMM_WORLD, &envelope.comm);
      MPI_Request request = persistent ? one.prepare(own, envelope) : one.start(own, envelope);
      own.free_type();
      const Shape successor = column(blocks, 7);
      if (persistent) MPI_Start(&request);
      MPI_Comm_free(&envelope.comm);
      MPI_Comm_split(MPI_COMM_WORLD, 0, -rank(), &envelope.comm);
      one.finish(own, request);
      if (persistent) MPI_Request_free(&request);

      Buffer next = one.buffer(successor);
      envelope.rank = rank();
      request = one.start(next, envelope);
      wait(request);
      next.expect(one.payload);
      MPI_Comm_free(&envelope.comm);
    };
    for_usual_cases(persistent ? "persistent" : "", attempt, {80, 300'000});
  }
}

// Freeing the request lets go of the communicator, while the send may still await its copy down.
void a_persistent_send_is_the_last_to_hold_its_communicator() {
  for (int round = 0; round < 20; ++round) {
    const Case one = Case::next(Kind::device, Kind::host, 8, "round " + std::to_string(round));
    Buffer own = one.buffer();
    Envelope envelope;
    MPI_Comm_dup(MPI_COMM_WORLD, &envelope.comm);
    MPI_Request request = one.prepare(own, envelope);
    MPI_Comm_free(&envelope.comm);
    MPI_Start(&request);
    if (!one.sends()) one.finish(own, request);
    MPI_Request_free(&request);
    meet();
  }
}

void a_probed_message_outlives_its_communicator() {
  const auto attempt = [](const Case& one) {
    Buffer own = one.buffer();
    Envelope envelope;
    MPI_Comm_dup(MPI_COMM_WORLD, &envelope.comm);
    MPI_Request request = one.prepare(own, envelope);
    if (one.sends()) MPI_Start(&request);
    if (!one.sends()) MPI_Probe(peer(), 0, envelope.comm, MPI_STATUS_IGNORE);
    MPI_Comm_free(&envelope.comm);
    if (!one.sends()) MPI_Start(&request);
    one.finish(own, request);
    MPI_Request_free(&request);
  };
  for_usual_cases("", attempt, {large_bytes});
}

// For the end of a job: MPI_Finalize, which cancels what is left, must not crash on these.
void cancelled_receives_are_left_to_finalize() {
  static std::array<int, 1000> values;
  std::vector<MPI_Request> requests(values.size());
  for (int tag = 0; tag < std::ssize(values); ++tag) {
    MPI_Irecv(&values.at(tag), 1, MPI_INT, peer(), tag, MPI_COMM_WORLD, &requests[tag]);
  }
  std::ranges::shuffle(requests, std::mt19937{});
  for (MPI_Request& request : requests) {
    MPI_Cancel(&request);
    MPI_Request_free(&request);
    CHECK(request == MPI_REQUEST_NULL);
  }
}

int meet_on_deletion(MPI_Comm comm, int /*key*/, void* calls, void* /*extra*/) {
  ++*static_cast<int*>(calls);
  return MPI_Barrier(comm);
}

void attribute_callbacks_do_not_await_a_pending_receive() {
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, meet_on_deletion, &key, nullptr);
  const auto attempt = [&](const Case& one) {
    Buffer own = one.buffer();
    Envelope envelope;
    int calls = 0;
    MPI_Comm_dup(MPI_COMM_WORLD, &envelope.comm);
    MPI_Comm_set_attr(envelope.comm, key, &calls);
    MPI_Request request = one.start(own, envelope);
    MPI_Comm_free(&envelope.comm);
    CHECK_EQUAL(calls, 1);
    meet();
    one.finish(own, request);
  };
  for_usual_cases("", attempt, {8, large_bytes});
  MPI_Comm_free_keyval(&key);
}

// trimtab's own attribute is deleted before the program's if it was set later, by the communicator's first message.
void a_probed_message_is_received_in_an_attribute_callback() {
  const auto run = [](MPI_Comm comm, int /*key*/, void* action, void* /*extra*/) {
    (*static_cast<std::function<void(MPI_Comm)>*>(action))(comm);
    return MPI_SUCCESS;
  };
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, run, &key, nullptr);
  for (const bool is_set_first : {true, false}) {
    const auto attempt = [&](const Case& one) {
      Buffer own = one.buffer();
      std::function<void(MPI_Comm)> receive = [&](MPI_Comm comm) {
        int is_there = 0;
        MPI_Iprobe(peer(), 0, comm, &is_there, MPI_STATUS_IGNORE);
        REQUIRE(is_there != 0);
        own.receive(one.payload, {peer(), 0, comm});
      };
      Envelope envelope;
      MPI_Comm_dup(MPI_COMM_WORLD, &envelope.comm);
      if (one.sends()) {
        own.send(envelope);
      } else {
        if (is_set_first) MPI_Comm_set_attr(envelope.comm, key, &receive);
        MPI_Probe(peer(), 0, envelope.comm, MPI_STATUS_IGNORE);
        if (!is_set_first) MPI_Comm_set_attr(envelope.comm, key, &receive);
      }
      MPI_Comm_free(&envelope.comm);
    };
    for_usual_cases(is_set_first ? "set before the probe" : "set after the probe", attempt, {large_bytes});
  }
  MPI_Comm_free_keyval(&key);
}

}  // namespace

std::vector<Group> request_groups() {
  return {{"requests",
           {SCENARIO(every_form_on_mixed_requests), SCENARIO(a_failed_test_of_all_changes_no_request),
            SCENARIO(status_without_completion), SCENARIO(cancelled_receives_take_nothing),
            SCENARIO(a_late_cancel_loses_no_message), SCENARIO(a_cancelled_send_arrives_or_says_so),
            SCENARIO(freed_requests_still_deliver), SCENARIO(a_freed_receive_releases_the_sender),
            SCENARIO(type_and_communicator_freed_while_pending),
            SCENARIO(a_persistent_send_is_the_last_to_hold_its_communicator),
            SCENARIO(a_probed_message_outlives_its_communicator),
            SCENARIO(attribute_callbacks_do_not_await_a_pending_receive),
            SCENARIO(a_probed_message_is_received_in_an_attribute_callback)}},
          {"", {SCENARIO(cancelled_receives_are_left_to_finalize)}}};
}

}  // namespace scenario
