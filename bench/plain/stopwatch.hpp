// The time of a call: the median over batches of the slowest rank's mean.
#pragma once

#include <mpi.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <vector>

namespace plain {

class Stopwatch {
 public:
  using Step = std::function<void()>;

  explicit Stopwatch(double cap_seconds) : cap_seconds_(cap_seconds) {
    int ranks = 0;
    int node_rank = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node_);
    MPI_Comm_size(node_, &node_ranks_);
    MPI_Comm_rank(node_, &node_rank);
    several_nodes_ = node_ranks_ < ranks;
    MPI_Aint bytes = node_rank == 0 ? sizeof *arrivals_ : 0;
    int unit = 1;
    MPI_Win_allocate_shared(bytes, unit, MPI_INFO_NULL, node_, static_cast<void*>(&arrivals_), &window_);
    MPI_Win_shared_query(window_, 0, &bytes, &unit, static_cast<void*>(&arrivals_));
    if (node_rank == 0) arrivals_->store(0);
    MPI_Barrier(node_);
  }

  // Collective, and so not left to a destructor that an exception on one rank would run.
  void close() {
    MPI_Win_free(&window_);
    MPI_Comm_free(&node_);
  }

  // `prepare`, if given, runs untimed before each call. The caller has made the first call, which sets things up.
  // A batch is whole rounds of `roots` calls. In part of one, the slowest rank would have been the root more often than
  // its share, and the figure would depend on how many calls fit a batch.
  double microseconds(const Step& prepare, const Step& call, int roots = 1) {
    constexpr size_t most_samples = 7;
    const int most_rounds = std::max(1, 512 / roots);
    const double batch_seconds = cap_seconds_ / (most_samples + 1);
    std::vector<double> samples;
    double spent_seconds = 0;
    int rounds = 1;
    // A slow cell may overrun its cap for the sake of three samples, but not by much.
    while (samples.empty() ||
           (samples.size() < most_samples && spent_seconds < cap_seconds_ * (samples.size() < 3 ? 8 : 1))) {
      const auto [timed_seconds, all_seconds] = batch(rounds * roots, prepare, call);
      spent_seconds += all_seconds;
      if (all_seconds < batch_seconds / 2 && rounds < most_rounds) {
        rounds = std::min(most_rounds, static_cast<int>(rounds * std::min(8.0, batch_seconds / all_seconds)));
        samples.clear();
      } else {
        samples.push_back(timed_seconds / (rounds * roots) * 1e6);
      }
    }
    std::ranges::sort(samples);
    return samples[(samples.size() - 1) / 2];
  }

  // Within a node the barrier is our own, so that every MPI starts its calls equally aligned.
  void align_ranks() {
    if (several_nodes_) MPI_Barrier(MPI_COMM_WORLD);
    expected_arrivals_ += node_ranks_;
    arrivals_->fetch_add(1);
    for (long spins = 1; arrivals_->load() < expected_arrivals_; ++spins) {
      if (spins % 16384 != 0) continue;
      int found = 0;  // a peer's call may still need this rank's MPI to progress
      MPI_Iprobe(MPI_ANY_SOURCE, 0, node_, &found, MPI_STATUS_IGNORE);
      sched_yield();
    }
  }

 private:
  // The slowest rank's seconds, without and with the preparations.
  std::array<double, 2> batch(int calls, const Step& prepare, const Step& call) {
    align_ranks();
    const double start = MPI_Wtime();
    double untimed = 0;
    for (int i = 0; i < calls; ++i) {
      if (prepare) {
        untimed -= MPI_Wtime();
        prepare();
        align_ranks();
        untimed += MPI_Wtime();
      }
      call();
    }
    const double all = MPI_Wtime() - start;
    std::array<double, 2> seconds = {all - untimed, all};
    MPI_Allreduce(MPI_IN_PLACE, seconds.data(), 2, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
  }

  double cap_seconds_;
  MPI_Comm node_ = MPI_COMM_NULL;
  MPI_Win window_ = MPI_WIN_NULL;
  int node_ranks_ = 0;
  bool several_nodes_ = false;
  std::atomic<long>* arrivals_ = nullptr;
  long expected_arrivals_ = 0;
};

}  // namespace plain
