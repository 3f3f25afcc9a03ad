// Jobs that are long or have many communicators, on any number of ranks.
#include <malloc.h>

#include <barrier>
#include <fstream>
#include <map>
#include <numeric>
#include <thread>
#include <utility>

#include "tests/messages/buffer.hpp"

namespace scenario {
namespace {

// Of the library's segments that this process has mapped, some of them twice.
long long shared_bytes() {
  std::ifstream maps{"/proc/self/maps"};
  std::map<std::string, long long> by_inode;
  for (std::string line; std::getline(maps, line);) {
    if (line.find("memfd:trimtab") == std::string::npos) continue;
    by_inode[split_at(' ', line).at(4)] =
        std::stoll(line.substr(line.find('-') + 1), nullptr, 16) - std::stoll(line, nullptr, 16);
  }
  long long bytes = 0;
  for (const auto& [inode, length] : by_inode) bytes += length;
  return bytes;
}

// A leak of the smallest block in one step of four would be too much.
void expect_no_growth(int steps, const std::function<void(int)>& step) {
  const auto footprint = [] {
    meet();
    const auto heap = ::mallinfo2();
    return static_cast<long long>(heap.uordblks + heap.hblkhd) + shared_bytes();
  };
  for (int number = 0; number < steps / 5; ++number) step(number);
  const long long before = footprint();
  for (int number = 0; number < steps; ++number) step(number);
  const long long growth = footprint() - before;
  check(growth < 8LL * steps, "memory grew by " + std::to_string(growth) + " bytes");
}

int sum_of_ranks_plus(int number) { return size() * (size() - 1) / 2 + size() * number; }

void expect_sum_on(MPI_Comm comm, int number) {
  int value = rank() + number;
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, comm);
  CHECK_EQUAL(value, sum_of_ranks_plus(number));
}

void ten_thousand_communicators_come_and_go() {
  expect_no_growth(10'000, [](int number) {
    MPI_Comm comm = MPI_COMM_NULL;
    number % 2 == 0 ? MPI_Comm_dup(MPI_COMM_WORLD, &comm) : MPI_Comm_split(MPI_COMM_WORLD, 0, -rank(), &comm);
    expect_sum_on(comm, number);
    MPI_Comm_free(&comm);
  });
}

// They outnumber the flags in shared memory. Odd ranks start their calls in the opposite order.
void a_thousand_communicators_have_calls_pending() {
  constexpr int count = 1000;
  std::vector<MPI_Comm> comms(count);
  for (MPI_Comm& comm : comms) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  for (int index = 0; index < count; ++index) expect_sum_on(comms[index], index);
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), rank());
  std::vector<MPI_Request> requests(count);
  for (int turn = 0; turn < count; ++turn) {
    const int index = rank() % 2 == 0 ? turn : count - 1 - turn;
    MPI_Iallreduce(MPI_IN_PLACE, &values[index], 1, MPI_INT, MPI_SUM, comms[index], &requests[index]);
  }
  wait_all(requests);
  for (int index = 0; index < count; ++index) CHECK_EQUAL(values[index], sum_of_ranks_plus(index));
  for (MPI_Comm& comm : comms) MPI_Comm_free(&comm);
}

// Five calls a step. The 16 bits of a call's number in its flag come round several times.
void a_million_calls_keep_memory_flat() {
  const int previous = (rank() + size() - 1) % size();
  expect_no_growth(200'000, [previous](int number) {
    expect_sum_on(MPI_COMM_WORLD, number);
    int word = rank() == number % size() ? number : -1;
    int passed = -1;
    const int own = number + rank();
    std::array<MPI_Request, 2> requests{};
    MPI_Ibcast(&word, 1, MPI_INT, number % size(), MPI_COMM_WORLD, requests.data());
    MPI_Irecv(&passed, 1, MPI_INT, previous, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Send(&own, 1, MPI_INT, (rank() + 1) % size(), 0, MPI_COMM_WORLD);
    MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
    CHECK(word == number && passed == number + previous);
  });
}

// The other ranks start theirs only after rank 0 has, so that none of its calls ends within its start.
struct PendingSums {
  explicit PendingSums(int count) : values(count), requests(count) {
    std::iota(values.begin(), values.end(), rank());
    if (rank() != 0) MPI_Recv(nullptr, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int index = 0; index < count; ++index) {
      MPI_Iallreduce(MPI_IN_PLACE, &values[index], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &requests[index]);
    }
    for (int other = 1; rank() == 0 && other < size(); ++other)
      MPI_Send(nullptr, 0, MPI_BYTE, other, 0, MPI_COMM_WORLD);
  }

  void finish() {
    wait_all(requests);
    for (int index = 0; index < std::ssize(values); ++index) CHECK_EQUAL(values[index], sum_of_ranks_plus(index));
  }

  std::vector<int> values;
  std::vector<MPI_Request> requests;
};

// Looking at every call in every turn would take minutes.
void sixty_thousand_calls_are_pending_on_one_communicator() { PendingSums{60'000}.finish(); }

// In batches, each of which is given to `finish`. It needs the option threads=multiple.
void expect_no_growth_from_handing_over(const std::function<void(PendingSums&)>& finish) {
  constexpr int batch = 200;
  expect_no_growth(50 * batch, [&](int number) {
    if (number % batch != 0) return;
    PendingSums sums{batch};
    finish(sums);
  });
}

void one_thread_ends_what_another_starts() {
  std::barrier meeting{2};
  PendingSums* pending = nullptr;
  const std::jthread finisher{[&] {
    for (meeting.arrive_and_wait(); pending != nullptr; meeting.arrive_and_wait()) {
      std::exchange(pending, nullptr)->finish();
      meeting.arrive_and_wait();
    }
  }};
  expect_no_growth_from_handing_over([&](PendingSums& sums) {
    pending = &sums;
    meeting.arrive_and_wait();
    meeting.arrive_and_wait();
  });
  meeting.arrive_and_wait();
}

void threads_that_end_calls_come_and_go() {
  expect_no_growth_from_handing_over([](PendingSums& sums) { std::thread{[&] { sums.finish(); }}.join(); });
}

void shared_memory_is_printed() {
  expect_sum_on(MPI_COMM_WORLD, 0);
  if (rank() == 0) std::printf("%lld bytes are shared\n", shared_bytes());
}

}  // namespace

std::vector<Group> scale_groups() {
  return {
      {"scale",
       {SCENARIO(ten_thousand_communicators_come_and_go), SCENARIO(a_thousand_communicators_have_calls_pending),
        SCENARIO(a_million_calls_keep_memory_flat), SCENARIO(sixty_thousand_calls_are_pending_on_one_communicator)}},
      {"scale_with_threads",
       {SCENARIO(one_thread_ends_what_another_starts), SCENARIO(threads_that_end_calls_come_and_go)}},
      {"", {SCENARIO(shared_memory_is_printed)}}};
}

}  // namespace scenario
