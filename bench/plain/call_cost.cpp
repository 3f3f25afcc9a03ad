// Times the shortest MPI calls, and prints each pattern's microseconds per call. Then, for scripts/bench-profile.sh,
// has one rank come late to allgathers, and prints which and by how many seconds in all.
#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>
#include <vector>

namespace {

// Several of the profiler's batches, so that a round has its share of their cost.
constexpr int repeats_per_round = 5000;
constexpr int rounds = 5;

// A rank that is alone waits for nobody, so its processor time will do, and a busy machine hardly changes that.
double present_seconds() {
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  return ranks == 1 ? static_cast<double>(std::clock()) / CLOCKS_PER_SEC : MPI_Wtime();
}

template <typename Pattern>
void time_pattern(const char* name, int calls, const Pattern& pattern) {
  std::vector<double> seconds(rounds);
  for (double& round : seconds) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = present_seconds();
    for (int repeat = 0; repeat < repeats_per_round; ++repeat) pattern();
    round = present_seconds() - start;
  }
  MPI_Allreduce(MPI_IN_PLACE, seconds.data(), rounds, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) std::printf("%s %.4f\n", name, std::ranges::min(seconds) * 1e6 / repeats_per_round / calls);
}

void inject_delay(int rank, int ranks) {
  constexpr int delays = 20;
  constexpr double delay_seconds = 0.01;
  const int late = ranks - 1;
  std::vector<int> all(ranks);
  double seconds = 0;
  for (int delay = 0; delay < delays; ++delay) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    double now = start;
    while (rank == late && now - start < delay_seconds) now = MPI_Wtime();
    seconds += now - start;
    MPI_Allgather(&rank, 1, MPI_INT, all.data(), 1, MPI_INT, MPI_COMM_WORLD);
  }
  MPI_Bcast(&seconds, 1, MPI_DOUBLE, late, MPI_COMM_WORLD);
  if (rank == 0) std::printf("injected %d %f\n", late, seconds);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm world = MPI_COMM_WORLD;
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &ranks);
  const int next = (rank + 1) % ranks;
  const int previous = (rank + ranks - 1) % ranks;
  const double out = 1;
  double in = 0;
  std::array<MPI_Request, 2> requests{};

  time_pattern("Allreduce", 1, [&] { MPI_Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_SUM, world); });
  time_pattern("Bcast", 1, [&] { MPI_Bcast(&in, 1, MPI_DOUBLE, 0, world); });
  time_pattern("Iallreduce,Wait", 2, [&] {
    MPI_Iallreduce(&out, &in, 1, MPI_DOUBLE, MPI_SUM, world, requests.data());
    MPI_Wait(requests.data(), MPI_STATUS_IGNORE);
  });
  time_pattern("Send,Recv", 2, [&] {
    MPI_Send(&out, 1, MPI_DOUBLE, next, 0, world);
    MPI_Recv(&in, 1, MPI_DOUBLE, previous, 0, world, MPI_STATUS_IGNORE);
  });
  time_pattern("Irecv,Isend,Waitall", 3, [&] {
    MPI_Irecv(&in, 1, MPI_DOUBLE, previous, 0, world, requests.data());
    MPI_Isend(&out, 1, MPI_DOUBLE, next, 0, world, &requests[1]);
    MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  });
  inject_delay(rank, ranks);
  return MPI_Finalize();
}
