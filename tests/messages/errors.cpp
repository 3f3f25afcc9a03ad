// Errors reach the handler of their own communicator, once, and leave no rank waiting.
#include "tests/messages/buffer.hpp"
#include "tests/messages/completion.hpp"

namespace scenario {
namespace {

// Not MPI_COMM_WORLD, where Open MPI raises the errors of requests that are not its own.
struct OwnCommunicator : Envelope {
  OwnCommunicator() { MPI_Comm_dup(MPI_COMM_WORLD, &comm); }
  OwnCommunicator(const OwnCommunicator&) = delete;
  OwnCommunicator& operator=(const OwnCommunicator&) = delete;
  ~OwnCommunicator() { MPI_Comm_free(&comm); }
};

int receive_by(std::string_view how, const Buffer& own, const Envelope& from, MPI_Status* status) {
  if (how == "Recv") return own.call(MPI_Recv, from, status);
  if (how == "Sendrecv") {
    return MPI_Sendrecv(nullptr, 0, MPI_BYTE, MPI_PROC_NULL, 0, own.data(), own.count(), own.type(), from.rank,
                        from.tag, from.comm, status);
  }
  if (how == "Mrecv") {
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Mprobe(from.rank, from.tag, from.comm, &message, MPI_STATUS_IGNORE);
    return MPI_Mrecv(own.data(), own.count(), own.type(), &message, status);
  }
  MPI_Request request = own.start(how == "Irecv" ? MPI_Irecv : MPI_Recv_init, from);
  if (how == "Recv_init") MPI_Start(&request);
  const int result = MPI_Wait(&request, status);
  if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
  return result;
}

// By single copy, Open MPI writes all of a truncated message. Only a large one in a job with a GPU is not left to it.
bool open_mpi_overruns(const Case& one) {
  const bool copies_once = std::getenv("OMPI_MCA_btl_vader_single_copy_mechanism") == nullptr;
  return copies_once && one.from == Kind::host && one.to == Kind::host && one.bytes() > 4000 &&
         (gpu() == nullptr || one.bytes() < large_bytes);
}

void truncation() {
  const OwnCommunicator envelope;
  const auto attempt = [&](const char* how, std::size_t room) {
    return [&envelope, how, room](const Case& one) {
      if (open_mpi_overruns(one)) return;
      if (one.sends()) {
        one.buffer().send(envelope);
        return;
      }
      Buffer own{one.to, std::min(room, one.bytes() - 1)};
      MPI_Status status{};
      ExpectedErrors errors;
      errors.expect(receive_by(how, own, envelope, &status), MPI_ERR_TRUNCATE, envelope.comm);
      CHECK_EQUAL(status.MPI_SOURCE, peer());
      own.expect_guards();
    };
  };
  for (const std::size_t room : {std::size_t{0}, std::size_t{4}, descriptor_bytes, large_bytes}) {
    for_usual_cases("room for at most " + std::to_string(room), attempt("Recv", room));
  }
  for (const char* how : {"Irecv", "Recv_init", "Sendrecv", "Mrecv"}) {
    for_usual_cases(how, attempt(how, 1000), {8, large_bytes});
  }
  for_usual_cases("afterwards", [](const Case& one) { one.transfer(); });
}

// The second of three receives is too short.
void complete_with_one_truncated(const Form& form, const Envelope& envelope, Kind kind, std::size_t bytes) {
  const Bytes payload = next_payload(bytes);
  std::vector<Buffer> buffers;
  std::vector<MPI_Request> requests;
  for (int index = 0; index < 3; ++index) {
    buffers.emplace_back(kind, rank() == 1 && index == 1 ? bytes / 2 : bytes);
    if (rank() == 0) buffers.back().hold(payload);
    requests.push_back(rank() == 0 ? buffers.back().start(MPI_Isend, envelope)
                                   : buffers.back().start(MPI_Irecv, envelope));
  }
  if (rank() == 0) {
    wait_all(requests);
    return;
  }

  const bool in_status = form.completes == Completes::some || form.completes == Completes::all;
  ExpectedErrors errors;
  int failures = 0;
  for (int turn = 0; turn < 3 && requests != std::vector(3, MPI_REQUEST_NULL); ++turn) {
    const Completion done = complete(form, requests, turn, true);
    if (done.result == MPI_SUCCESS) continue;
    ++failures;
    errors.expect(done.result, in_status ? MPI_ERR_IN_STATUS : MPI_ERR_TRUNCATE, envelope.comm);
    for (std::size_t at = 0; at < done.indices.size(); ++at) {
      const int index = done.indices[at];
      const int unharmed = requests[index] == MPI_REQUEST_NULL ? MPI_SUCCESS : MPI_ERR_PENDING;
      if (in_status) CHECK_EQUAL(class_of(done.statuses[at].MPI_ERROR), index == 1 ? MPI_ERR_TRUNCATE : unharmed);
      if (!in_status) CHECK_EQUAL(index, 1);
    }
  }
  CHECK_EQUAL(failures, 1);
  CHECK(errors.handled.empty() && requests == std::vector(3, MPI_REQUEST_NULL));
  buffers[0].expect(payload);
  buffers[1].expect_guards();
  buffers[2].expect(payload);
}

void truncation_in_every_form() {
  const OwnCommunicator envelope;
  for (const Form& form : all_forms) {
    for (const Kind kind : {Kind::host, Kind::device}) {
      for (const std::size_t bytes : {std::size_t{2000}, large_bytes}) {
        describe(std::string{form.name} + ", " + std::to_string(bytes) + " bytes of " + name_of(kind));
        complete_with_one_truncated(form, envelope, kind, bytes);
      }
    }
  }
}

// `finish` gets rank 0's receive, which is too short and has had many turns to notice.
void with_truncated_receives(const std::function<void(MPI_Request&, MPI_Comm&)>& finish) {
  for (const Kind kind : {Kind::host, Kind::device}) {
    for (const std::size_t bytes : {std::size_t{2000}, large_bytes}) {
      const Case one = Case::next_from(1, Kind::device, kind, bytes);
      Buffer own{one.own_kind(), one.sends() ? bytes : 1000};
      Envelope envelope;
      MPI_Comm_dup(MPI_COMM_WORLD, &envelope.comm);
      MPI_Request request = one.start(own, envelope);
      if (one.sends()) wait(request);
      meet();
      for (int turn = 0, found = 0; turn < 20; ++turn) MPI_Iprobe(peer(), 1, envelope.comm, &found, MPI_STATUS_IGNORE);
      if (!one.sends()) finish(request, envelope.comm);
      own.expect_guards();
      if (envelope.comm != MPI_COMM_NULL) MPI_Comm_free(&envelope.comm);
    }
  }
}

// The handler that it had until then would fail the scenario.
void the_handler_is_set_just_before_the_wait() {
  with_truncated_receives([](MPI_Request& request, MPI_Comm& comm) {
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    CHECK_EQUAL(class_of(MPI_Wait(&request, MPI_STATUS_IGNORE)), MPI_ERR_TRUNCATE);
  });
}

int errors_talked_about = 0;

// NOLINTNEXTLINE(readability-non-const-parameter): MPI's signature
void talk_about_error(MPI_Comm* /*comm*/, int* status, ...) {
  CHECK_EQUAL(class_of(*status), MPI_ERR_TRUNCATE);
  const Envelope self{0, 0, MPI_COMM_SELF};
  const Bytes payload = noise(8, ++errors_talked_about);
  Buffer in{Kind::host, payload.size()};
  MPI_Request request = in.start(MPI_Irecv, self);
  Buffer{Kind::device, payload}.send(self);
  wait(request);
  in.expect(payload);
}

void expect_talk(MPI_Request& request, MPI_Comm& comm, bool frees_first) {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(talk_about_error, &handler);
  MPI_Comm_set_errhandler(comm, handler);
  MPI_Errhandler_free(&handler);
  errors_talked_about = 0;
  if (frees_first) MPI_Comm_free(&comm);
  CHECK_EQUAL(class_of(MPI_Wait(&request, MPI_STATUS_IGNORE)), MPI_ERR_TRUNCATE);
  CHECK_EQUAL(errors_talked_about, 1);
}

void the_handler_communicates() {
  with_truncated_receives([](MPI_Request& request, MPI_Comm& comm) { expect_talk(request, comm, false); });
}

// Open MPI alone aborts here, so this is for a job with a GPU.
void a_freed_communicators_handler_is_told() {
  with_truncated_receives([](MPI_Request& request, MPI_Comm& comm) { expect_talk(request, comm, true); });
}

struct BadCall {
  const char* what;
  int error_class;
  int count;
  MPI_Datatype type;
  int rank;
  int tag;
};

void expect_refusal(const BadCall& bad, void* data, MPI_Comm comm) {
  ExpectedErrors errors;
  const auto refused = [&](int status, Place place = Place::current()) {
    errors.expect(status, bad.error_class, comm, place);
  };
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Status status{};
  for (const auto send : {MPI_Send, MPI_Ssend, MPI_Rsend, MPI_Bsend}) {
    refused(send(data, bad.count, bad.type, bad.rank, bad.tag, comm));
  }
  for (const auto start : {MPI_Isend, MPI_Issend, MPI_Send_init}) {
    refused(start(data, bad.count, bad.type, bad.rank, bad.tag, comm, &request));
  }
  for (const auto start : {MPI_Irecv, MPI_Recv_init}) {
    refused(start(data, bad.count, bad.type, bad.rank, bad.tag, comm, &request));
  }
  refused(MPI_Recv(data, bad.count, bad.type, bad.rank, bad.tag, comm, &status));
  // The good half of each must not start.
  refused(MPI_Sendrecv(data, bad.count, bad.type, bad.rank, bad.tag, data, 1, MPI_BYTE, peer(), 0, comm, &status));
  refused(MPI_Sendrecv(data, 1, MPI_BYTE, peer(), 0, data, bad.count, bad.type, bad.rank, bad.tag, comm, &status));
  refused(MPI_Sendrecv_replace(data, bad.count, bad.type, bad.rank, bad.tag, peer(), 0, comm, &status));
  if (bad.error_class != MPI_ERR_RANK && bad.error_class != MPI_ERR_TAG) return;
  MPI_Message message = MPI_MESSAGE_NULL;
  int found = 0;
  refused(MPI_Probe(bad.rank, bad.tag, comm, &status));
  refused(MPI_Iprobe(bad.rank, bad.tag, comm, &found, &status));
  refused(MPI_Mprobe(bad.rank, bad.tag, comm, &message, &status));
  refused(MPI_Improbe(bad.rank, bad.tag, comm, &found, &message, &status));
}

void bad_arguments() {
  const OwnCommunicator envelope;
  MPI_Datatype uncommitted = MPI_DATATYPE_NULL;
  MPI_Type_vector(2, 1, 2, MPI_BYTE, &uncommitted);
  for (const Kind kind : {Kind::host, Kind::device}) {
    Buffer own{kind, 3 * large_bytes};
    for (const int count : {8, static_cast<int>(large_bytes)}) {
      for (const BadCall& bad : {BadCall{"a rank too high", MPI_ERR_RANK, count, MPI_BYTE, size(), 0},
                                 {"a negative rank", MPI_ERR_RANK, count, MPI_BYTE, -77, 0},
                                 {"a negative tag", MPI_ERR_TAG, count, MPI_BYTE, peer(), -77},
                                 {"a negative count", MPI_ERR_COUNT, -count, MPI_BYTE, peer(), 0},
                                 {"no type", MPI_ERR_TYPE, count, MPI_DATATYPE_NULL, peer(), 0},
                                 {"an uncommitted type", MPI_ERR_TYPE, count, uncommitted, peer(), 0}}) {
        describe(std::string{bad.what} + ", " + std::to_string(count) + " in " + name_of(kind));
        expect_refusal(bad, own.data(), envelope.comm);
      }
    }
    describe("wildcards in a send, or no communicator, in " + name_of(kind));
    ExpectedErrors errors;
    errors.expect(own.call(MPI_Send, {MPI_ANY_SOURCE, 0, envelope.comm}), MPI_ERR_RANK, envelope.comm);
    errors.expect(own.call(MPI_Send, {peer(), MPI_ANY_TAG, envelope.comm}), MPI_ERR_TAG, envelope.comm);
    CHECK_EQUAL(class_of(own.call(MPI_Send, {0, 0, MPI_COMM_NULL})), MPI_ERR_COMM);
    CHECK_EQUAL(class_of(own.call(MPI_Recv, {0, 0, MPI_COMM_NULL}, MPI_STATUS_IGNORE)), MPI_ERR_COMM);
    own.expect_unchanged();
  }
  MPI_Type_free(&uncommitted);
  for_usual_cases("afterwards", [&](const Case& one) {
    Buffer own = one.buffer();
    if (one.sends()) {
      own.send(envelope);
      return;
    }
    MPI_Status status{};
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, envelope.comm, &status);
    expect_status(status, envelope, one.bytes());
    own.receive(one.payload, envelope);
  });
}

void probes_with_nowhere_to_answer() {
  const OwnCommunicator envelope;
  ExpectedErrors errors;
  int found = 0;
  errors.expect(MPI_Improbe(peer(), 0, envelope.comm, &found, nullptr, MPI_STATUS_IGNORE), MPI_ERR_REQUEST,
                envelope.comm);
  errors.expect(MPI_Mprobe(peer(), 0, envelope.comm, nullptr, MPI_STATUS_IGNORE), MPI_ERR_REQUEST, envelope.comm);
  if (gpu() == nullptr) return;  // Open MPI alone writes through a null flag
  MPI_Message message = MPI_MESSAGE_NULL;
  errors.expect(MPI_Iprobe(peer(), 0, envelope.comm, nullptr, MPI_STATUS_IGNORE), MPI_ERR_ARG, envelope.comm);
  errors.expect(MPI_Improbe(peer(), 0, envelope.comm, nullptr, &message, MPI_STATUS_IGNORE), MPI_ERR_ARG,
                envelope.comm);
}

// Rank 1's GPU fails for good. A sender to it may succeed, which promises only that its buffer is free.
void a_failing_gpu() {
  const OwnCommunicator envelope;
  Case::next(Kind::device, Kind::device, large_bytes, "beforehand").transfer();
  meet();
  if (rank() == 1) REQUIRE(gpu()->inject("work"));
  for (const std::size_t bytes : {std::size_t{8}, descriptor_bytes, std::size_t{20'000}, 30 * large_bytes}) {
    for (const int sender : {1, 0}) {
      describe(std::to_string(bytes) + " bytes " + (sender == 1 ? "from" : "to") + " the failing GPU");
      const Buffer own{rank() == 1 ? Kind::device : Kind::host, bytes};
      ExpectedErrors errors;
      const int status = rank() == sender ? own.call(MPI_Send, envelope) : own.call(MPI_Recv, envelope, nullptr);
      const bool may_succeed = rank() == 0 && sender == 0;
      if (status != MPI_SUCCESS || !may_succeed) errors.expect(status, MPI_ERR_OTHER, envelope.comm);
    }
    Case::next(Kind::host, Kind::host, bytes, "afterwards").transfer();
  }
}

}  // namespace

std::vector<Group> error_groups() {
  return {{"errors",
           {SCENARIO(truncation), SCENARIO(truncation_in_every_form), SCENARIO(the_handler_is_set_just_before_the_wait),
            SCENARIO(the_handler_communicates), SCENARIO(bad_arguments), SCENARIO(probes_with_nowhere_to_answer)}},
          {"", {SCENARIO(a_freed_communicators_handler_is_told), SCENARIO(a_failing_gpu)}}};
}

}  // namespace scenario
