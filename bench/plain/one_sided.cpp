// Times one-sided calls on device memory in any MPI, beside the bare copy that they amount to.
#include <algorithm>
#include <cstring>
#include <numeric>
#include <string>
#include <vector>

#include "bench/plain/program.hpp"

namespace plain {
namespace {

constexpr const char* one_sided_usage = R"(Usage: plain-one-sided [put] [counter] [--sizes BYTES,..] [--repeats N]
Prints "OPERATION FORM NUMBER FIGURE", and "wrong" after a wrong result.
  put      from rank 0 to rank 1, at each size (8,64K,64M):
             put flushed BYTES MICROSECONDS    MPI_Put and MPI_Win_flush
             put copies BYTES MICROSECONDS     cudaMemcpyAsync to the same memory, mapped by IPC, and a wait
             put multiple BYTES RATIO          the one over the other
  counter  every rank adds 1 to one counter in rank 0's GPU memory, N (10000) times:
             fetch_and_op flushed CALLS MICROSECONDS
             fetch_and_op lost CALLS COUNT
)";

// Checks and times what rank 0 does to move `source` into rank 1's `target`. The others wait within MPI meanwhile.
double time_transfer(Job& job, const std::string& form, const Floats& target, size_t count,
                     const Stopwatch::Step& move) {
  job.fill(target.get(), count, 0);
  MPI_Barrier(MPI_COMM_WORLD);
  if (job.rank == 0) move();
  MPI_Barrier(MPI_COMM_WORLD);
  const bool is_right = job.rank != 1 || job.holds(target.get(), count, 1);
  const double us = job.stopwatch->microseconds({}, [&] {
    if (job.rank == 0) move();
  });
  job.print("put " + form, count * sizeof(float), us, is_right);
  return us;
}

void time_put(Job& job, size_t bytes) {
  const size_t count = bytes / sizeof(float);
  const Floats source = job.memory->allocate(count);
  const Floats target = job.memory->allocate(count);
  job.fill(source.get(), count, 1);

  // The copy comes first, since MPI may keep its own mapping of the target, and a process can have only one.
  Floats mapped = job.map(target.get(), 1, 0);
  const bool is_mapped = Job::holds_for_all(job.rank != 0 || mapped != nullptr);
  double copy_us = 0;
  if (is_mapped) {
    copy_us = time_transfer(job, "copies", target, count, [&] {
      job.memory->copy(mapped.get(), source.get(), count);
      job.memory->finish();
    });
  }
  mapped.reset();

  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(target.get(), static_cast<MPI_Aint>(bytes), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_lock_all(0, window);
  const double put_us = time_transfer(job, "flushed", target, count, [&] {
    MPI_Put(source.get(), static_cast<int>(count), MPI_FLOAT, 1, 0, static_cast<int>(count), MPI_FLOAT, window);
    MPI_Win_flush(1, window);
  });
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  if (is_mapped) job.print("put multiple", bytes, put_us / copy_us, job.all_right);
}

// None is lost if the values fetched are those from 0 up, each once, and the counter ends at their number.
void count_together(Job& job) {
  static_assert(sizeof(int) == sizeof(float));
  const Floats counter = job.memory->allocate(1);
  job.fill(counter.get(), 1, 0);
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(counter.get(), sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_lock_all(0, window);
  std::vector<int> tickets(job.repeats);
  const int one = 1;
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  for (int& ticket : tickets) {
    MPI_Fetch_and_op(&one, &ticket, MPI_INT, 0, 0, MPI_SUM, window);
    MPI_Win_flush(0, window);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  const double us = (MPI_Wtime() - start) / job.repeats * 1e6;
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);

  const size_t calls = tickets.size() * job.ranks;
  std::vector<int> all(calls);
  std::vector<int> expected(calls);
  MPI_Allgather(tickets.data(), job.repeats, MPI_INT, all.data(), job.repeats, MPI_INT, MPI_COMM_WORLD);
  std::ranges::sort(all);
  std::iota(expected.begin(), expected.end(), 0);
  int last = 0;
  std::memcpy(&last, job.memory->read(counter.get(), 1), sizeof last);
  const double lost = static_cast<double>(calls) - last;
  job.print("fetch_and_op flushed", calls, us, all == expected);
  job.print("fetch_and_op lost", calls, lost, all == expected && (job.rank != 0 || lost == 0));
}

void time_puts(Job& job) {
  for (const size_t bytes : job.sizes_bytes) time_put(job, bytes);
}

}  // namespace
}  // namespace plain

int main(int argc, char** argv) {
  using namespace plain;
  return Program{one_sided_usage, "8,64K,64M", {{"put", time_puts}, {"counter", count_together}}}.run(argc, argv);
}
