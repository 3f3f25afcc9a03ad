// Communicators that are duplicated or freed while calls are pending, and the callbacks of their attributes.
#include <functional>
#include <thread>

#include "tests/collectives/pending.hpp"

namespace scenario {
namespace {

// Open MPI takes the steps of a duplication whenever a rank makes progress, which only one does here.
void calls_start_while_a_duplication_is_pending() {
  for (const Mode mode : chosen_modes()) {
    const Party parent = Party::duplicate();
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Request duplication = MPI_REQUEST_NULL;
    MPI_Comm_idup(parent.comm, &copy, &duplication);
    for (int poll = 0, done = 0; rank() == 0 && poll < 1000; ++poll) MPI_Test(&duplication, &done, MPI_STATUS_IGNORE);
    for (Collective& call : one_of_each(parent, mode)) {
      call.prepare();
      call.start();
      call.finish();
    }
    wait(duplication);
    MPI_Comm_free(&copy);
  }
}

void attribute_callbacks_run_when_the_communicator_is_freed() {
  int key = MPI_KEYVAL_INVALID;
  const auto on_delete = [](MPI_Comm /*comm*/, int /*key*/, void* deletions, void* /*extra*/) {
    ++*static_cast<int*>(deletions);
    return MPI_SUCCESS;
  };
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, nullptr);
  for (const Mode mode : modes_with_requests()) {
    int deletions = 0;
    const Party party = Party::duplicate();
    MPI_Comm_set_attr(party.comm, key, &deletions);
    MPI_Barrier(party.comm);
    Collective call{Recipe::next(party, Op::allreduce, mode, 40'000)};
    call.prepare();
    call.start();
    MPI_Comm_free(party.owner.get());
    CHECK(deletions == 1);
    call.finish();
  }
  // The request is the communicator's first, and is gone before a late rank has made its own.
  int deletions = 0;
  const Party fresh = Party::duplicate();
  MPI_Comm_set_attr(fresh.comm, key, &deletions);
  if (rank() == 1) std::this_thread::sleep_for(std::chrono::milliseconds{30});
  Collective{Recipe::next(fresh, Op::allreduce, Mode::persistent, 8)}.prepare();
  MPI_Comm_free(fresh.owner.get());
  CHECK(deletions == 1);
  meet();
  MPI_Comm_free_keyval(&key);
}

// A key whose attributes are functions, which their deletion calls. Duplicates inherit them.
class Farewells {
 public:
  using Farewell = std::function<int(MPI_Comm)>;

  Farewells() {
    const auto on_delete = [](MPI_Comm comm, int /*key*/, void* farewell, void* /*extra*/) {
      return (*static_cast<Farewell*>(farewell))(comm);
    };
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, on_delete, &key_, nullptr);
  }
  Farewells(const Farewells&) = delete;
  Farewells& operator=(const Farewells&) = delete;
  ~Farewells() { MPI_Comm_free_keyval(&key_); }

  void attach(MPI_Comm comm, Farewell farewell) {
    farewell_ = std::move(farewell);
    MPI_Comm_set_attr(comm, key_, &farewell_);
  }

 private:
  int key_ = MPI_KEYVAL_INVALID;
  Farewell farewell_;
};

MPI_Comm ring_of_all() {
  const int length = size();
  const int periodic = 1;
  MPI_Comm ring = MPI_COMM_NULL;
  MPI_Cart_create(MPI_COMM_WORLD, 1, &length, &periodic, 0, &ring);
  return ring;
}

// Open MPI serves it, and so it needs its communicator for as long as it lives.
struct NeighbourExchange {
  explicit NeighbourExchange(MPI_Comm ring) {
    PERSISTENT_FORM(Neighbor_allgather)(&own, 1, MPI_INT, heard.data(), 1, MPI_INT, ring, MPI_INFO_NULL, &request);
  }

  void run() {
    heard = {-1, -1};
    MPI_Start(&request);
    wait(request);
    CHECK(heard[0] == (rank() + size() - 1) % size() && heard[1] == (rank() + 1) % size());
  }

  int own = rank();
  std::array<int, 2> heard{};
  MPI_Request request = MPI_REQUEST_NULL;
};

// Only rank 0 has completed the first request of the communicator that it frees. Some of the keys' numbers are beyond
// the size of Open MPI's table of attributes, which grows with the larger number.
void inherited_callbacks_run_in_one_order_on_all_ranks() {
  std::array<Farewells, 100> keys;
  for (const int stride : {11, 4}) {
    for (const bool blocks : {true, false}) {
      const Party parent = Party::duplicate();
      std::vector<int> order;
      for (int index = 0; index < std::ssize(keys); index += stride) {
        keys.at(index).attach(parent.comm, [&order, index](MPI_Comm comm) {
          int largest = index;
          order.push_back(index);
          MPI_Allreduce(MPI_IN_PLACE, &largest, 1, MPI_INT, MPI_MAX, comm);
          CHECK_EQUAL(largest, index);
          return MPI_SUCCESS;
        });
      }
      MPI_Comm comm = MPI_COMM_NULL;
      MPI_Request request = MPI_REQUEST_NULL;
      blocks ? MPI_Comm_dup(parent.comm, &comm) : MPI_Comm_idup(parent.comm, &comm, &request);
      wait(request);
      MPI_Ibarrier(comm, &request);
      if (rank() == 0) wait(request);
      MPI_Comm_free(&comm);
      CHECK_EQUAL(std::ssize(order), (std::ssize(keys) + stride - 1) / stride);
      wait(request);
      MPI_Comm_free(parent.owner.get());
    }
  }
}

// The progress thread often comes to the library's own work on the parent only after the duplication has ended.
void callbacks_run_when_the_parent_of_a_duplicate_is_freed() {
  Farewells key;
  int deletions = 0;
  for (int round = 1; round <= 1000; ++round) {
    const Party parent = Party::duplicate();
    const Party copy = duplicate_without_blocking(parent);
    key.attach(parent.comm, [&](MPI_Comm /*comm*/) {
      ++deletions;
      return MPI_SUCCESS;
    });
    MPI_Comm_free(parent.owner.get());
    REQUIRE(deletions == round);
  }
}

void callbacks_free_the_requests_of_their_communicator() {
  Farewells key;
  MPI_Comm ring = ring_of_all();
  const MPI_Fint number = MPI_Comm_c2f(ring);
  NeighbourExchange exchange{ring};
  MPI_Request send = MPI_REQUEST_NULL;
  MPI_Send_init(&number, 1, MPI_INT, 0, 0, ring, &send);
  exchange.run();
  key.attach(ring, [&](MPI_Comm /*comm*/) { return MPI_Request_free(&exchange.request) | MPI_Request_free(&send); });
  MPI_Comm_free(&ring);
  REQUIRE(exchange.request == MPI_REQUEST_NULL && send == MPI_REQUEST_NULL);
  CHECK(MPI_Comm_f2c(number) == nullptr);  // it is really gone
}

void a_request_outlives_the_callbacks_of_its_communicator() {
  Farewells key;
  MPI_Comm ring = ring_of_all();
  const MPI_Fint number = MPI_Comm_c2f(ring);
  NeighbourExchange exchange{ring};
  int deletions = 0;
  key.attach(ring, [&](MPI_Comm /*comm*/) { return ++deletions == 1 ? MPI_ERR_OTHER : MPI_SUCCESS; });
  {
    ExpectedErrors errors;
    errors.expect(MPI_Comm_free(&ring), MPI_ERR_OTHER, MPI_Comm_f2c(number));
  }
  REQUIRE(ring != MPI_COMM_NULL);
  MPI_Comm_free(&ring);
  CHECK_EQUAL(deletions, 2);
  exchange.run();
  MPI_Request_free(&exchange.request);
  CHECK_EQUAL(deletions, 2);
  CHECK(MPI_Comm_f2c(number) == nullptr);
}

}  // namespace

std::vector<Group> communicator_lifetime_groups() {
  return {{"lifetimes",
           {SCENARIO(calls_start_while_a_duplication_is_pending),
            SCENARIO(attribute_callbacks_run_when_the_communicator_is_freed),
            SCENARIO(inherited_callbacks_run_in_one_order_on_all_ranks),
            SCENARIO(callbacks_free_the_requests_of_their_communicator),
            SCENARIO(a_request_outlives_the_callbacks_of_its_communicator)}},
          {"", {SCENARIO(callbacks_run_when_the_parent_of_a_duplicate_is_freed)}}};
}

}  // namespace scenario
