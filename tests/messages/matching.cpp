// Which message meets which receive, and what the probes say of it.
#include <algorithm>
#include <numeric>
#include <random>

#include "tests/messages/buffer.hpp"

namespace scenario {
namespace {

// Rank 0 starts messages that take different routes, each of which would overtake the one before it.
class Train {
 public:
  explicit Train(const std::function<Envelope(int)>& envelope_of) {
    using enum Kind;
    for (const auto& [kind, bytes] : {std::pair{device, large_bytes},
                                      {host, 8},
                                      {device, 2000},
                                      {host, 2001},
                                      {managed, 50'000},
                                      {host, descriptor_bytes},
                                      {host, large_bytes + 1},
                                      {device, descriptor_bytes},
                                      {pinned, 0},
                                      {device, large_bytes + 2},
                                      {host, 16}}) {
      payloads.push_back(next_payload(bytes));
      if (rank() == 0) {
        buffers.emplace_back(kind, payloads.back());
      } else {
        buffers.emplace_back(buffers.size() % 3 == 1 ? host : device, large_bytes + 2);
      }
    }
    for (int at = 0; rank() == 0 && at < length; ++at) {
      requests_.push_back(buffers[at].start(MPI_Isend, envelope_of(at)));
    }
  }
  Train(const Train&) = delete;
  Train& operator=(const Train&) = delete;
  ~Train() { wait_all(requests_); }

  static constexpr int length = 11;
  std::vector<Bytes> payloads;
  std::vector<Buffer> buffers;

 private:
  std::vector<MPI_Request> requests_;
};

Envelope same_tag(int /*at*/) { return {peer(), 7}; }
Envelope own_tag(int at) { return {peer(), at}; }

std::vector<Envelope> patterns_for_same_tag() {
  return {{0, 7}, {MPI_ANY_SOURCE, 7}, {0, MPI_ANY_TAG}, {MPI_ANY_SOURCE, MPI_ANY_TAG}};
}

void messages_keep_their_order() {
  for (const Envelope& pattern : patterns_for_same_tag()) {
    Train train{same_tag};
    for (int at = 0; rank() == 1 && at < Train::length; ++at) {
      describe("message " + std::to_string(at));
      expect_status(train.buffers[at].receive(train.payloads[at], pattern), {0, 7}, train.payloads[at].size());
    }
  }
}

// The receives differ in their wildcards, and are awaited last one first.
void posted_receives_keep_their_order() {
  Train train{same_tag};
  if (rank() == 0) return;
  std::vector<MPI_Request> requests(Train::length);
  for (int at = 0; at < Train::length; ++at) {
    requests[at] = train.buffers[at].start(MPI_Irecv, patterns_for_same_tag().at(at % 4));
  }
  for (int at = Train::length; at-- > 0;) {
    describe("message " + std::to_string(at));
    expect_status(wait(requests[at]), {0, 7}, train.payloads[at].size());
    train.buffers[at].expect(train.payloads[at]);
  }
}

MPI_Status probe(const Envelope& pattern, bool blocks) {
  MPI_Status status{};
  if (blocks) MPI_Probe(pattern.rank, pattern.tag, pattern.comm, &status);
  for (int found = blocks ? 1 : 0; found == 0;) MPI_Iprobe(pattern.rank, pattern.tag, pattern.comm, &found, &status);
  return status;
}

MPI_Message claim(const Envelope& pattern, bool blocks, MPI_Status* status) {
  MPI_Message message = MPI_MESSAGE_NULL;
  if (blocks) MPI_Mprobe(pattern.rank, pattern.tag, pattern.comm, &message, status);
  for (int found = blocks ? 1 : 0; found == 0;) {
    MPI_Improbe(pattern.rank, pattern.tag, pattern.comm, &found, &message, status);
  }
  return message;
}

void probes_give_the_true_count() {
  for (const Envelope& pattern : patterns_for_same_tag()) {
    Train train{same_tag};
    for (int at = 0; rank() == 1 && at < Train::length; ++at) {
      describe("message " + std::to_string(at));
      for (const bool blocks : {at % 2 == 0, at % 2 == 1}) {
        expect_status(probe(pattern, blocks), {0, 7}, train.payloads[at].size());
      }
      train.buffers[at].receive(train.payloads[at], patterns_for_same_tag().at(at % 4));
    }
  }
}

void probing_later_messages_first_keeps_the_order() {
  Train train{own_tag};
  if (rank() == 0) return;
  for (int at = Train::length; at-- > 0;) {
    describe("probing message " + std::to_string(at));
    expect_status(probe({0, at}, at % 2 == 0), {0, at}, train.payloads[at].size());
  }
  for (int at = 0; at < Train::length; ++at) {
    describe("message " + std::to_string(at));
    CHECK_EQUAL(probe({MPI_ANY_SOURCE, MPI_ANY_TAG}, true).MPI_TAG, at);
    CHECK_EQUAL(train.buffers[at].receive(train.payloads[at], {MPI_ANY_SOURCE, MPI_ANY_TAG}).MPI_TAG, at);
  }
  int found = 0;
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  CHECK_EQUAL(found, 0);
}

// Each probe must see past the messages that posted receives have taken.
void probes_behind_posted_receives() {
  Train train{same_tag};
  if (rank() == 0) return;
  std::vector<MPI_Request> requests;
  for (int at = 0; at < Train::length; ++at) {
    describe("message " + std::to_string(at));
    if (at % 3 != 1) expect_status(probe({0, 7}, at % 2 == 0), {0, 7}, train.payloads[at].size());
    requests.push_back(train.buffers[at].start(MPI_Irecv, {0, 7}));
  }
  wait_all(requests);
  for (int at = 0; at < Train::length; ++at) train.buffers[at].expect(train.payloads[at]);
}

void probes_keep_communicators_apart() {
  std::array comms{MPI_COMM_WORLD, MPI_COMM_NULL, MPI_COMM_NULL};
  MPI_Comm_dup(MPI_COMM_WORLD, &comms[1]);
  MPI_Comm_dup(MPI_COMM_WORLD, &comms[2]);
  {
    const auto envelope_of = [&](int at) { return Envelope{peer(), 7, comms.at(at / 4)}; };
    Train train{envelope_of};
    for (const int at : {8, 9, 4, 5, 6, 0, 10, 1, 2, 7, 3}) {
      if (rank() == 0) break;
      describe("message " + std::to_string(at));
      expect_status(probe(envelope_of(at), true), {0, 7}, train.payloads[at].size());
      train.buffers[at].receive(train.payloads[at], envelope_of(at));
    }
  }
  MPI_Comm_free(&comms[1]);
  MPI_Comm_free(&comms[2]);
}

void matched_messages_in_any_order() {
  for (const int turn : {0, 1}) {
    Train train{same_tag};
    if (rank() == 0) continue;
    std::vector<MPI_Message> messages;
    MPI_Status status{};
    for (int at = 0; at < Train::length; ++at) {
      describe("claiming message " + std::to_string(at));
      if (at % 3 == turn) expect_status(probe({0, 7}, true), {0, 7}, train.payloads[at].size());
      messages.push_back(claim(patterns_for_same_tag().at(at % 4), at % 2 == turn, &status));
      expect_status(status, {0, 7}, train.payloads[at].size());
    }
    for (int at = Train::length; at-- > 0;) {
      describe("receiving message " + std::to_string(at));
      Buffer& own = train.buffers[at];
      if (at % 2 == turn) {
        MPI_Mrecv(own.data(), own.count(), own.type(), &messages[at], &status);
      } else {
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Imrecv(own.data(), own.count(), own.type(), &messages[at], &request);
        status = wait(request);
      }
      CHECK(messages[at] == MPI_MESSAGE_NULL);
      expect_status(status, {0, 7}, train.payloads[at].size());
      own.expect(train.payloads[at]);
    }
  }
}

void counts_in_elements_of_the_receivers_type() {
  for (const int floats : {3, 5001, 100'001}) {
    const Case one = Case::next(Kind::device, Kind::device, floats * sizeof(float));
    Buffer own = one.buffer(one.sends() ? dense(one.bytes(), MPI_FLOAT) : column(2).holding(one.bytes()));
    if (one.sends()) {
      own.send();
      continue;
    }
    const MPI_Status probed = probe({}, true);
    for (const MPI_Status& status : {probed, own.receive(one.payload)}) {
      int count = 0;
      MPI_Get_elements(&status, own.type(), &count);
      CHECK_EQUAL(count, floats);
      MPI_Get_count(&status, own.type(), &count);
      CHECK_EQUAL(count, MPI_UNDEFINED);
    }
  }
}

// Takes the descriptor of a live message from Open MPI, sends it as data, and then puts it back.
void a_payload_equal_to_a_descriptor() {
  const Envelope self{rank(), 9};
  const Bytes large = next_payload(large_bytes);
  const Buffer announced{Kind::device, large};
  MPI_Request pending = announced.start(MPI_Isend, self);
  Bytes descriptor(large_bytes);
  MPI_Status status{};
  int bytes = 0;
  beneath_the_layer(PMPI_Recv, "PMPI_Recv")(descriptor.data(), large_bytes, MPI_BYTE, self.rank, self.tag, self.comm,
                                            &status);
  MPI_Get_count(&status, MPI_BYTE, &bytes);
  CHECK_EQUAL(bytes, gpu() != nullptr ? descriptor_bytes : large_bytes);
  descriptor.resize(bytes);

  for (const Kind from : {Kind::host, Kind::device}) {
    for (const Kind to : {Kind::host, Kind::device}) {
      const Buffer out{from, descriptor};
      MPI_Request request = out.start(MPI_Isend, {rank(), 10});
      expect_status(probe({rank(), 10}, true), {rank(), 10}, bytes);
      Buffer{to, large_bytes}.receive(descriptor, {rank(), 10});
      wait(request);
    }
  }

  Buffer arrival{Kind::device, large_bytes};
  MPI_Request request = arrival.start(MPI_Irecv, self);
  beneath_the_layer(PMPI_Send, "PMPI_Send")(descriptor.data(), bytes, MPI_BYTE, self.rank, self.tag, self.comm);
  wait(request);
  wait(pending);
  arrival.expect(large);
}

void the_largest_tag() {
  int* bound = nullptr;
  int found = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, static_cast<void*>(&bound), &found);
  for_usual_cases("", [&](const Case& one) {
    Buffer own = one.buffer();
    if (one.sends()) {
      own.send({peer(), *bound});
      return;
    }
    CHECK_EQUAL(own.receive(one.payload, {peer(), MPI_ANY_TAG}).MPI_TAG, *bound);
  });
}

// The sends are synchronous and a few are announced, so those end only if receives that nobody waits for get turns.
void thousands_of_receives_in_any_order() {
  constexpr int messages = 2000;
  const auto bytes_of = [](int tag) { return tag % 100 == 0 ? descriptor_bytes : 8; };
  std::vector<int> tags(messages);
  std::iota(tags.begin(), tags.end(), 0);
  // Each rank has its own order.
  std::ranges::shuffle(tags, std::mt19937{static_cast<unsigned>(rank())});
  for (const Kind kind : {Kind::host, Kind::device}) {
    describe("into " + name_of(kind));
    std::vector<std::size_t> offsets{0};
    for (int tag = 0; tag < messages; ++tag) offsets.push_back(offsets.back() + bytes_of(tag));
    const Bytes payload = next_payload(offsets.back());
    Buffer own = rank() == 0 ? Buffer{Kind::host, payload} : Buffer{kind, payload.size()};
    std::vector<MPI_Request> requests(messages);
    const auto start_all = [&](auto start) {
      for (const int tag : tags) {
        start(own.data() + offsets[tag], static_cast<int>(bytes_of(tag)), MPI_BYTE, peer(), tag, MPI_COMM_WORLD,
              &requests[tag]);
      }
    };
    if (rank() == 1) start_all(MPI_Irecv);
    meet();
    if (rank() == 0) {
      start_all(MPI_Issend);
      wait_all(requests);
      MPI_Send(nullptr, 0, MPI_BYTE, 1, messages, MPI_COMM_WORLD);
    } else {
      MPI_Recv(nullptr, 0, MPI_BYTE, 0, messages, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    for (int tag = 0; rank() == 1 && tag < messages; ++tag) expect_status(wait(requests[tag]), {0, tag}, bytes_of(tag));
    own.expect(payload);
  }
}

}  // namespace

std::vector<Group> matching_groups() {
  return {{"matching",
           {SCENARIO(messages_keep_their_order), SCENARIO(posted_receives_keep_their_order),
            SCENARIO(probes_give_the_true_count), SCENARIO(probing_later_messages_first_keeps_the_order),
            SCENARIO(probes_behind_posted_receives), SCENARIO(probes_keep_communicators_apart),
            SCENARIO(matched_messages_in_any_order), SCENARIO(counts_in_elements_of_the_receivers_type),
            SCENARIO(the_largest_tag), SCENARIO(a_payload_equal_to_a_descriptor)}},
          {"", {SCENARIO(thousands_of_receives_in_any_order)}}};
}

}  // namespace scenario
