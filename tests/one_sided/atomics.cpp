// What accumulates compute, and their atomicity and order under contention.
#include <dlfcn.h>

#include <algorithm>
#include <complex>
#include <numeric>
#include <thread>

#include "tests/one_sided/window.hpp"

namespace scenario {
namespace {

int contended_calls() { return std::stoi(option("tickets", "100")); }

// Collective. Each value from 0 up was fetched once.
void expect_every_ticket_once(const std::vector<int>& own) {
  std::vector<int> all(own.size() * size());
  const auto count = static_cast<int>(own.size());
  MPI_Allgather(own.data(), count, MPI_INT, all.data(), count, MPI_INT, MPI_COMM_WORLD);
  std::ranges::sort(all);
  std::vector<int> expected(all.size());
  std::iota(expected.begin(), expected.end(), 0);
  CHECK(all == expected);
}

void a_contended_counter_loses_nothing() {
  for_window_kinds([](Kind kind, const std::string& /*name*/) {
    const TestWindow window{kind, sizeof(int)};
    const Buffer one{four_kinds.at(rank() % 4), one_int(1)};
    std::vector<int> tickets(contended_calls());
    // In a mixed window this one is host memory.
    const int owner = 1;
    MPI_Win_lock_all(0, window);
    for (int& ticket : tickets) {
      MPI_Fetch_and_op(one.data(), &ticket, MPI_INT, owner, 0, MPI_SUM, window);
      if ((&ticket - tickets.data()) % 16 >= 8) MPI_Win_flush(owner, window);
    }
    MPI_Win_unlock_all(window);
    CHECK(std::ranges::is_sorted(tickets));
    expect_every_ticket_once(tickets);
    window.expect(one_int(rank() == owner ? size() * contended_calls() : 0));
  });
}

void threads_share_a_counter() {
  for_window_kinds([](Kind kind, const std::string& /*name*/) {
    const TestWindow window{kind, sizeof(int)};
    constexpr int threads = 3;
    constexpr int calls = 30;
    std::vector<int> tickets(std::size_t{threads} * calls);
    const auto draw = [&](int* own) {
      const Buffer one{Kind::device, one_int(1)};
      const Buffer ticket{Kind::device, sizeof(int)};
      for (int call = 0; call < calls; ++call) {
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Rget_accumulate(one.data(), 1, MPI_INT, ticket.data(), 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, window,
                            &request);
        if (call % 2 == 0) wait(request);
        if (call % 2 == 1) MPI_Win_flush(0, window);
        own[call] = first_in<int>(ticket.packed());
        wait(request);
      }
    };
    MPI_Win_lock_all(0, window);
    {
      std::array<std::jthread, threads> running;
      for (std::size_t index = 0; index < threads; ++index)
        running.at(index) = std::jthread{draw, &tickets[index * calls]};
    }
    MPI_Win_unlock_all(window);
    expect_every_ticket_once(tickets);
  });
}

void compare_and_swap_counts_without_loss() {
  for_window_kinds([](Kind kind, const std::string& name) {
    if (name == "host") return;  // Open MPI 4.1 crashes in a compare-and-swap with the caller itself
    const TestWindow window{kind, sizeof(int)};
    std::vector<int> tickets;
    MPI_Win_lock_all(0, window);
    for (int guess = 0; tickets.size() < 15;) {
      const int wanted = guess + 1;
      int found = -1;
      MPI_Compare_and_swap(&wanted, &guess, &found, MPI_INT, 0, 0, window);
      MPI_Win_flush(0, window);
      if (found == guess) tickets.push_back(found);
      guess = found == guess ? wanted : found;
    }
    MPI_Win_unlock_all(window);
    expect_every_ticket_once(tickets);
  });
}

void contended_arrays_add_up() {
  for_window_kinds([](Kind kind, const std::string& /*name*/) {
    constexpr int count = 3'000;
    constexpr int rounds = 5;
    const TestWindow window{kind, count * sizeof(int)};
    const Buffer own{Kind::device, bytes_of(std::vector(count, rank() + 1))};
    MPI_Win_fence(0, window);
    for (int call = 0; call < rounds * size(); ++call) {
      MPI_Accumulate(own.data(), count, MPI_INT, call % size(), 0, count, MPI_INT, MPI_SUM, window);
    }
    MPI_Win_fence(0, window);
    window.expect(bytes_of(std::vector(count, rounds * size() * (size() + 1) / 2)));
  });
}

// The small ones from the host are ready long before the large one from the GPU.
void accumulates_keep_their_order() {
  for_window_kinds([](Kind kind, const std::string& /*name*/) {
    constexpr int count = 300'000;
    constexpr MPI_Aint last = (count - 1) * sizeof(int);
    const TestWindow window{kind, count * sizeof(int)};
    std::vector expected(count, 7);
    const Buffer sevens{Kind::device, bytes_of(expected)};
    const Buffer three{Kind::device, one_int(3)};
    const int two = 2;
    int seen = 0;
    const auto access = [&](MPI_Request*) {
      MPI_Accumulate(sevens.data(), count, MPI_INT, next_rank(), 0, count, MPI_INT, MPI_REPLACE, window);
      MPI_Accumulate(three.data(), 1, MPI_INT, next_rank(), last, 1, MPI_INT, MPI_SUM, window);
      MPI_Accumulate(&two, 1, MPI_INT, next_rank(), last, 1, MPI_INT, MPI_PROD, window);
      MPI_Fetch_and_op(nullptr, &seen, MPI_INT, next_rank(), last, MPI_NO_OP, window);
    };
    window.ring_epoch(Closing::unlock_all, access, [&] { CHECK_EQUAL(seen, 20); });
    expected.back() = 20;
    window.expect(bytes_of(expected));
  });
}

struct Sum {
  std::string name;
  MPI_Datatype type;
  MPI_Op op;
  Bytes present;
  Bytes given;
  Bytes expected;
};

template <typename Value>
Sum sum_of(const std::string& name, MPI_Datatype type, MPI_Op op, const std::array<std::vector<Value>, 3>& values) {
  return {name, type, op, bytes_of(values[0]), bytes_of(values[1]), bytes_of(values[2])};
}

std::vector<Sum> arithmetic_samples() {
  const auto ints = [](const char* name, MPI_Op op, const std::vector<int>& expected) {
    return sum_of<int>(name, MPI_INT, op, {{{12, 0, -3}, {10, 5, 0}, expected}});
  };
  using Complex = std::complex<double>;
  struct Located {
    double value;
    int place;
    int padding = 0;
  };
  return {ints("sum", MPI_SUM, {22, 5, -3}),
          ints("prod", MPI_PROD, {120, 0, 0}),
          ints("min", MPI_MIN, {10, 0, -3}),
          ints("max", MPI_MAX, {12, 5, 0}),
          ints("land", MPI_LAND, {1, 0, 0}),
          ints("lor", MPI_LOR, {1, 1, 1}),
          ints("lxor", MPI_LXOR, {0, 1, 1}),
          ints("band", MPI_BAND, {8, 0, 0}),
          ints("bor", MPI_BOR, {14, 5, -3}),
          ints("bxor", MPI_BXOR, {6, 5, -3}),
          sum_of<std::uint8_t>("uint8 sum", MPI_UINT8_T, MPI_SUM, {{{200, 1}, {200, 2}, {144, 3}}}),
          sum_of<std::uint64_t>("uint64 max", MPI_UINT64_T, MPI_MAX, {{{0}, {~0ULL}, {~0ULL}}}),
          sum_of<float>("float min", MPI_FLOAT, MPI_MIN, {{{1.5, -2}, {0.5, 4}, {0.5, -2}}}),
          sum_of<double>("double sum", MPI_DOUBLE, MPI_SUM, {{{1.5, -2}, {0.25, 4}, {1.75, 2}}}),
          sum_of<Complex>("complex sum", MPI_C_DOUBLE_COMPLEX, MPI_SUM,
                          {{{Complex{1, 2}}, {Complex{3, 4}}, {Complex{4, 6}}}}),
          sum_of<Complex>("complex prod", MPI_C_DOUBLE_COMPLEX, MPI_PROD,
                          {{{Complex{1, 2}}, {Complex{3, 4}}, {Complex{-5, 10}}}}),
          sum_of<Located>("maxloc", MPI_DOUBLE_INT, MPI_MAXLOC,
                          {{{{1, 5}, {2, 6}, {3, 7}}, {{2, 9}, {2, 1}, {0, 0}}, {{2, 9}, {2, 1}, {3, 7}}}})};
}

void try_sum(const TestWindow& window, const Sum& sum, std::size_t offset) {
  describe(sum.name + " at offset " + std::to_string(offset));
  MPI_Aint lower = 0;
  MPI_Aint extent = 0;
  MPI_Type_get_extent(sum.type, &lower, &extent);
  const auto count = static_cast<int>(sum.given.size() / extent);
  const auto shifted = [&](Bytes bytes) {
    bytes.insert(bytes.begin(), offset, std::byte{});
    return bytes;
  };
  const Buffer given{rank() % 2 == 0 ? Kind::device : Kind::host, shifted(sum.given)};
  window.fill(shifted(sum.present));
  MPI_Win_lock(MPI_LOCK_SHARED, next_rank(), 0, window);
  MPI_Accumulate(given.data() + offset, count, sum.type, next_rank(), window.place(next_rank(), offset), count,
                 sum.type, sum.op, window);
  MPI_Win_unlock(next_rank(), window);
  window.expect(shifted(sum.expected));
}

void every_operation_also_off_alignment() {
  for_window_kinds([](Kind kind, const std::string& name) {
    if (name == "host") return;  // Open MPI 4.1 gets several wrong, and overruns its heap in MPI_MAXLOC
    const TestWindow window{kind, 256};
    for (const Sum& sum : arithmetic_samples()) {
      try_sum(window, sum, 0);
      if (sum.type != MPI_INT) try_sum(window, sum, 3);
    }
  });
}

void halves_are_added_as_numbers() {
  const auto float16 = reinterpret_cast<MPI_Datatype (*)()>(::dlsym(RTLD_DEFAULT, "trimtab_float16"));
  if (gpu() == nullptr) return;
  REQUIRE(float16 != nullptr);
  MPI_Datatype two = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(2, float16(), &two);
  MPI_Type_commit(&two);
  const TestWindow window{Kind::device, 4};
  for (MPI_Datatype type : {float16(), two}) {
    // 1 + 2 and 2 + 2.
    try_sum(window,
            sum_of<std::uint16_t>("float16", type, MPI_SUM, {{{0x3c00, 0x4000}, {0x4000, 0x4000}, {0x4200, 0x4400}}}),
            0);
  }
  MPI_Type_free(&two);
}

// All of the target is fetched, and only its start is changed. The target is every other or every integer.
void try_a_short_origin(const TestWindow& window, Kind kind, int given, int stride, MPI_Op op) {
  constexpr int count = 1500;
  const auto numbers = [](int length, int first) {
    std::vector<int> values(length);
    std::iota(values.begin(), values.end(), first);
    return values;
  };
  std::vector<int> content = numbers(2 * count, 10'000 * rank());
  window.fill(bytes_of(content));
  const Buffer origin{kind, bytes_of(numbers(count, 7))};
  Buffer result{kind, count * sizeof(int)};
  MPI_Datatype target = MPI_DATATYPE_NULL;
  MPI_Type_vector(count, 1, stride, MPI_INT, &target);
  MPI_Type_commit(&target);
  MPI_Win_fence(0, window);
  MPI_Get_accumulate(origin.data(), given, MPI_INT, result.data(), count, MPI_INT, next_rank(), 0, 1, target, op,
                     window);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  MPI_Type_free(&target);

  std::vector<int> fetched(count);
  for (int at = 0; at < count; ++at) {
    const int place = at * stride;
    fetched[at] = 10'000 * next_rank() + place;
    if (at < given) content[place] = 7 + at + (op == MPI_SUM ? content[place] : 0);
  }
  result.expect(bytes_of(fetched));
  window.expect(bytes_of(content));
}

// In a window of Open MPI's, which would read as much of the origin as the target has.
void expect_a_short_origin_refused(const TestWindow& window) {
  if (gpu() == nullptr) return;
  const Buffer origin{Kind::device, one_int(1)};
  const Buffer result{Kind::device, 2 * sizeof(int)};
  watch_errors(window);
  MPI_Win_fence(0, window);
  expect_error(MPI_ERR_COUNT, [&] {
    return MPI_Get_accumulate(origin.data(), 1, MPI_INT, result.data(), 2, MPI_INT, next_rank(), 0, 2, MPI_INT, MPI_SUM,
                              window);
  });
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
}

void an_origin_may_be_shorter_than_its_target() {
  for_window_kinds([](Kind own, const std::string& name) {
    const TestWindow window{own, 3000 * sizeof(int)};
    if (name == "host" && open_mpi_makes_windows()) {
      expect_a_short_origin_refused(window);
      return;
    }
    for (const auto& [given, stride, op] :
         {std::tuple{0, 1, MPI_SUM}, {1, 2, MPI_SUM}, {1100, 1, MPI_SUM}, {1024, 2, MPI_REPLACE}}) {
      for (const Kind kind : {Kind::host, Kind::device}) {
        describe(std::to_string(given) + " from " + name_of(kind) + " into a window of " + name);
        try_a_short_origin(window, kind, given, stride, op);
      }
    }
  });
}

}  // namespace

std::vector<Group> atomic_groups() {
  return {{"atomics",
           {SCENARIO(a_contended_counter_loses_nothing), SCENARIO(compare_and_swap_counts_without_loss),
            SCENARIO(contended_arrays_add_up), SCENARIO(accumulates_keep_their_order),
            SCENARIO(an_origin_may_be_shorter_than_its_target)}},
          {"arithmetic", {SCENARIO(every_operation_also_off_alignment), SCENARIO(halves_are_added_as_numbers)}},
          {"threaded_windows", {SCENARIO(threads_share_a_counter)}}};
}

}  // namespace scenario
