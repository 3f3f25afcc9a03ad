// Calls that are pending while the program does other things, on two ranks or more.
#include <algorithm>
#include <atomic>
#include <deque>
#include <functional>
#include <numeric>
#include <thread>

#include "tests/collectives/pending.hpp"
#include "tests/messages/completion.hpp"

namespace scenario {
namespace {

void send_token(int to) { MPI_Send(nullptr, 0, MPI_BYTE, to, 5, MPI_COMM_WORLD); }
void await_token(int from) { MPI_Recv(nullptr, 0, MPI_BYTE, from, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }

// A message from each rank to the next.
struct RingMessage {
  explicit RingMessage(int number)
      : tag{number},
        out{four_kinds.at(tag % 4), payload_of(rank())},
        in{four_kinds.at(tag / 2 % 4), payload_of(0).size()} {}

  [[nodiscard]] Bytes payload_of(int sender) const { return noise(pending_bytes(tag), 100 * tag + sender); }
  [[nodiscard]] Envelope to() const { return {(rank() + 1) % size(), tag}; }
  [[nodiscard]] Envelope from() const { return {(rank() + size() - 1) % size(), tag}; }
  void verify() { in.expect(payload_of(from().rank)); }

  int tag;
  Buffer out;
  Buffer in;
};

// Each request is checked as soon as it is reported, and must be reported once.
void complete_all_by(const Form& form, std::vector<MPI_Request>& requests,
                     const std::vector<std::function<void()>>& checks) {
  std::vector<int> reports(requests.size());
  for (int left = static_cast<int>(requests.size()); left > 0;) {
    describe(std::string{form.name} + " with " + std::to_string(left) + " requests left");
    const Completion done = complete(form, requests, left - 1, left % 2 == 0);
    REQUIRE(done.result == MPI_SUCCESS && !done.indices.empty());
    for (const int index : done.indices) {
      CHECK_EQUAL(++reports.at(index), 1);
      checks[index]();
      --left;
    }
  }
}

void mixed_with_messages_in_every_completion() {
  const Party world = Party::world();
  for (const Form& form : all_forms) {
    Calls calls = one_of_each(world, Mode::nonblocking);
    Calls persistent = one_of_each(world, Mode::persistent);
    std::deque<RingMessage> messages;
    std::vector<MPI_Request> requests;
    std::vector<std::function<void()>> checks;
    for (Collective& call : persistent) call.prepare();
    for (std::size_t at = 0; at < calls.size(); ++at) {
      for (Collective* const call : {&calls[at], &persistent[at]}) {
        call->start();
        requests.push_back(call->request);
        checks.emplace_back([call] { call->verify(); });
      }
      calls[at].request = MPI_REQUEST_NULL;
      RingMessage& message = messages.emplace_back(static_cast<int>(at));
      requests.push_back(message.in.start(MPI_Irecv, message.from()));
      checks.emplace_back([&message] { message.verify(); });
      requests.push_back(message.out.start(MPI_Isend, message.to()));
      checks.emplace_back([] {});
    }
    complete_all_by(form, requests, checks);
    CHECK_EQUAL(std::ranges::count(requests, MPI_REQUEST_NULL), 3 * std::ssize(calls));
  }
}

void hundreds_in_flight_around_blocking_calls() {
  const Party world = Party::world();
  const std::vector<Op> ops = chosen_ops();
  Calls calls;
  for (std::size_t turn = 0; turn < 300; ++turn) {
    calls.emplace_back(Recipe::next(world, ops[turn % ops.size()], Mode::nonblocking, turn % 7 * 100)).start();
    if (turn % 120 == 119) perform(Recipe::next(world, ops[turn / 9 % ops.size()], Mode::blocking, 3000));
  }
  if (rank() % 2 == 0) std::ranges::for_each(calls.rbegin(), calls.rend(), [](Collective& call) { call.finish(); });
  if (rank() % 2 == 1) std::ranges::for_each(calls, [](Collective& call) { call.finish(); });
}

void two_communicators_in_opposite_orders() {
  const std::array parties{Party::duplicate(), Party::split(0, -rank())};
  for (int round = 0; round < 2; ++round) {
    std::array calls{one_of_each(parties[0], Mode::nonblocking), one_of_each(parties[1], Mode::nonblocking)};
    for (const int side : {rank() % 2, 1 - rank() % 2}) {
      for (Collective& call : calls.at(side)) call.start();
    }
    for (Calls& some : calls) {
      for (Collective& call : some) call.finish();
    }
  }
}

void persistent_calls_start_in_any_order() {
  Calls calls = one_of_each(Party::duplicate(), Mode::persistent);
  for (Collective& call : calls) call.prepare();
  std::vector<std::size_t> order(calls.size());
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 random{static_cast<unsigned>(rank())};
  RingMessage message{1};
  std::vector requests{message.in.start(MPI_Recv_init, message.from()), message.out.start(MPI_Send_init, message.to())};
  for (int round = 0; round < 4; ++round) {
    std::ranges::shuffle(order, random);
    requests.resize(2);
    for (const std::size_t at : order) {
      calls[at].refill();
      requests.push_back(calls[at].request);
    }
    message.in.overwrite();
    describe("round " + std::to_string(round));
    if ((round + rank()) % 2 == 0) {
      MPI_Startall(static_cast<int>(requests.size()), requests.data());
    } else {
      for (MPI_Request& request : requests) MPI_Start(&request);
    }
    wait_all(requests);
    message.verify();
    for (Collective& call : calls) call.finish();  // of a request that is inactive by now
  }
  MPI_Request_free(requests.data());
  MPI_Request_free(&requests[1]);
}

void a_status_query_leaves_the_request() {
  for (const Mode mode : modes_with_requests()) {
    for (Collective& call : one_of_each(Party::world(), mode)) {
      call.start();
      for (int done = 0; done == 0;) MPI_Request_get_status(call.request, &done, MPI_STATUS_IGNORE);
      call.verify();
      call.finish();
    }
  }
}

// New handles then take the places of the old, if those were really freed.
void handles_are_freed_while_calls_are_pending() {
  for (const Mode mode : modes_with_requests()) {
    const Party party = Party::duplicate();
    Calls calls = one_of_each(party, mode);
    for (Collective& call : calls) call.prepare();
    if (rank() != 0) await_token(0);
    for (Collective& call : calls) {
      call.start();
      call.free_types_and_operation();
    }
    MPI_Comm_free(party.owner.get());
    const Calls others = one_of_each(Party::world(), mode);
    for (int other = 1; rank() == 0 && other < size(); ++other) send_token(other);
    perform(Recipe::next(Party::split(0, -rank()), Op::allreduce, Mode::blocking, 300));
    for (Collective& call : calls) call.finish();
  }
}

// No rank starts before its predecessor's start has returned.
void start_in_turns(Calls& calls, bool upwards) {
  const int step = upwards ? 1 : -1;
  const auto exists = [](int other) { return other >= 0 && other < size(); };
  for (Collective& call : calls) call.prepare();
  if (exists(rank() - step)) await_token(rank() - step);
  for (Collective& call : calls) call.start();
  if (exists(rank() + step)) send_token(rank() + step);
  for (Collective& call : calls) call.finish();
}

void starting_waits_for_no_peer() {
  std::size_t turn = 0;
  for_each_call(Party::world(), modes_with_requests(), [&](Op op, Mode mode) {
    const Party fresh = ++turn % 3 == 0 ? Party::duplicate() : duplicate_without_blocking(Party::world());
    Calls first;
    first.emplace_back(Recipe::next(fresh, op, mode, turn % 4 < 2 ? 8 : 40'000));
    start_in_turns(first, turn % 5 < 3);
  });
  for (const Mode mode : modes_with_requests()) {
    Calls calls = one_of_each(Party::world(), mode);
    std::ranges::for_each(std::array{true, false}, [&](bool upwards) { start_in_turns(calls, upwards); });
  }
}

// Each returns on rank `blocked` only once the others have called it.
const std::array<std::pair<const char*, void (*)(int blocked)>, 4> unrelated_calls{{
    {"MPI_Comm_split", [](int) { Party::duplicate(); }},
    {"MPI_Barrier", [](int) { meet(); }},
    {"MPI_Recv",
     [](int blocked) {
       if (rank() != blocked) send_token(blocked);
       for (int other = 1; rank() == blocked && other < size(); ++other) await_token(MPI_ANY_SOURCE);
     }},
    {"MPI_Cart_create",
     [](int) {
       const int length = size();
       const int periodic = 0;
       MPI_Comm line = MPI_COMM_NULL;
       MPI_Cart_create(MPI_COMM_WORLD, 1, &length, &periodic, 0, &line);
       MPI_Comm_free(&line);
     }},
}};

void calls_advance_within_unrelated_calls() {
  const Party party = Party::duplicate();
  int blocked = 0;
  for (const auto& [name, block] : unrelated_calls) {
    for (const Mode mode : modes_with_requests()) {
      blocked = (blocked + 1) % size();
      Calls calls = one_of_each(party, mode);
      for (Collective& call : calls) call.prepare();
      for (Collective& call : calls) call.start();
      describe(std::string{"blocked in "} + name);
      if (rank() == blocked) block(blocked);
      for (Collective& call : calls) call.finish();
      if (rank() != blocked) block(blocked);
    }
  }
}

void a_synchronous_send_completes_within_any_call() {
  for_each_call(Party::world(), chosen_modes(), [](Op op, Mode mode) {
    Collective call{Recipe::next(Party::world(), op, mode, 300)};
    call.prepare();
    const Bytes payload = noise(20'000, call.recipe.seed);
    Buffer own{call.recipe.kinds.front(), payload.size()};
    if (rank() == 1) own.hold(payload);
    MPI_Request request = rank() == 0 ? own.start(MPI_Irecv, {1}) : MPI_REQUEST_NULL;
    if (rank() == 1) own.call(MPI_Ssend, {0});
    call.start();
    call.finish();
    wait(request);
    if (rank() == 0) own.expect(payload);
  });
}

// Those that leave tell the late rank, which must hear nothing before it enters.
void a_barrier_holds_every_rank() {
  for (const Mode mode : chosen_modes()) {
    Collective barrier{Recipe::next(Party::world(), Op::barrier, mode, 0)};
    barrier.prepare();
    for (int late = 0; late < size(); ++late) {
      int heard = 0;
      for (int look = 0; rank() == late && look < 100 && heard == 0; ++look) {
        std::this_thread::sleep_for(std::chrono::microseconds{50});
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &heard, MPI_STATUS_IGNORE);
      }
      CHECK_EQUAL(heard, 0);
      barrier.start();
      barrier.finish();
      if (rank() != late) send_token(late);
      for (int other = 1; rank() == late && other < size(); ++other) await_token(MPI_ANY_SOURCE);
    }
  }
}

// One rank starts its calls, and makes no MPI call until a counter in shared memory says that the others have finished.
void calls_advance_without_any_mpi_call() {
  MPI_Win window = MPI_WIN_NULL;
  std::atomic<int>* finished = nullptr;
  MPI_Aint bytes = rank() == 0 ? sizeof *finished : 0;
  int unit = 1;
  MPI_Win_allocate_shared(bytes, unit, MPI_INFO_NULL, MPI_COMM_WORLD, static_cast<void*>(&finished), &window);
  MPI_Win_shared_query(window, 0, &bytes, &unit, static_cast<void*>(&finished));
  if (rank() == 0) *finished = 0;
  meet();
  const int others = size() - 1;
  int round = 0;
  for (const int idler : {0, others}) {
    for (const Mode mode : modes_with_requests()) {
      const bool idles = rank() == idler;
      Calls calls = one_of_each(Party::duplicate(), mode);
      for (Collective& call : calls) call.prepare();
      for (Collective& call : calls) call.start();
      describe("making no MPI call");
      for (++round; idles && *finished < round * others;) std::this_thread::sleep_for(std::chrono::milliseconds{1});
      for (Collective& call : calls) call.finish();
      if (!idles) ++*finished;
    }
  }
  MPI_Win_free(&window);
}

// On two ranks, with a broadcast by messages. The receiver takes in all that arrives, but joins no call until the root
// has come to a halt.
void a_root_that_runs_far_ahead_is_held_back() {
  constexpr int most_calls = 20'000;
  const Party party = Party::duplicate();
  int calls = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Bcast(&calls, 1, MPI_INT, 0, party.comm);
  if (rank() == 0) {
    for (int done = 1; done != 0 && calls < most_calls;) {
      ++calls;
      MPI_Ibcast(&calls, 1, MPI_INT, 0, party.comm, &request);
      const double deadline = MPI_Wtime() + 0.3;
      for (done = 0; done == 0 && MPI_Wtime() < deadline;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
    CHECK(calls < most_calls);
    MPI_Send(&calls, 1, MPI_INT, 1, 5, MPI_COMM_WORLD);
    wait(request);
    return;
  }
  MPI_Recv(&calls, 1, MPI_INT, 0, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  for (int call = 1, number = 0; call <= calls; ++call) {
    MPI_Ibcast(&number, 1, MPI_INT, 0, party.comm, &request);
    wait(request);
    REQUIRE(number == call);
  }
}

void threads_call_on_their_own_communicators() {
  const std::array parties{Party::duplicate(), Party::split(0, -rank()), Party::split(rank() % 2, 0)};
  std::vector<std::jthread> threads;
  threads.reserve(parties.size());
  for (const Party& party : parties) {
    threads.emplace_back([&party, seed = 1000 * threads.size()]() mutable {
      for_each_call(party, chosen_modes(), [&](Op op, Mode mode) {
        ++seed;
        perform(Recipe::draw(party, op, mode, pending_bytes(seed), seed));
      });
    });
  }
}

// A new thread has no CUDA context.
void another_thread_completes_the_calls() {
  for (const Mode mode : modes_with_requests()) {
    Calls calls = one_of_each(Party::world(), mode);
    for (Collective& call : calls) call.prepare();
    for (Collective& call : calls) call.start();
    std::thread{[&] { std::ranges::for_each(calls, [](Collective& call) { wait(call.request); }); }}.join();
    for (Collective& call : calls) call.verify();
  }
}

}  // namespace

std::vector<Group> pending_groups() {
  return {{"pending",
           {SCENARIO(mixed_with_messages_in_every_completion), SCENARIO(hundreds_in_flight_around_blocking_calls),
            SCENARIO(two_communicators_in_opposite_orders), SCENARIO(persistent_calls_start_in_any_order),
            SCENARIO(a_status_query_leaves_the_request), SCENARIO(handles_are_freed_while_calls_are_pending),
            SCENARIO(starting_waits_for_no_peer), SCENARIO(calls_advance_within_unrelated_calls),
            SCENARIO(a_synchronous_send_completes_within_any_call), SCENARIO(a_barrier_holds_every_rank)}},
          {"calling_threads",
           {SCENARIO(threads_call_on_their_own_communicators), SCENARIO(another_thread_completes_the_calls)}},
          {"", {SCENARIO(calls_advance_without_any_mpi_call), SCENARIO(a_root_that_runs_far_ahead_is_held_back)}}};
}

}  // namespace scenario
