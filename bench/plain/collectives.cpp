// Times and checks every collective through plain MPI calls, so that any two MPIs can be compared. From the top folder:
//   mpicxx -O2 -std=c++20 -I. bench/plain/collectives.cpp [-DWITH_CUDA -lcudart]
#include <mpi.h>

#include <climits>
#include <cmath>
#include <cstdio>

#include "bench/plain/memory.hpp"
#include "bench/plain/operations.hpp"
#include "bench/plain/options.hpp"
#include "bench/plain/stopwatch.hpp"

namespace plain {
namespace {

// A rank's data are its weight times a sawtooth, so that sums over a thousand ranks are exact in float.
constexpr int period = 1021;
int weight(int rank) { return rank % 29 + 1; }

bool holds_sawtooth(const float* data, const Piece& piece, int phase) {
  int factor = 0;
  for (int rank = piece.first_source; rank <= piece.last_source; ++rank) factor += weight(rank);
  std::vector<float> expected(std::min(period, piece.count));
  for (size_t i = 0; i < expected.size(); ++i) {
    expected[i] = static_cast<float>(factor * ((piece.from + phase + i) % period + 1));
  }
  for (int done = 0; done < piece.count; done += period) {
    const size_t bytes = std::min(period, piece.count - done) * sizeof(float);
    if (std::memcmp(data + piece.to + done, expected.data(), bytes) != 0) return false;
  }
  return true;
}

class Sweep {
 public:
  Sweep(const Options& options, Memory& memory) : options_(options), memory_(memory), stopwatch_(options.cap_seconds) {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks_);
    const size_t bytes = *std::ranges::max_element(options.sizes_bytes) * ranks_;
    if (bytes > INT_MAX) throw std::invalid_argument("the largest size times the ranks must be below 2048M");
    capacity_ = bytes / sizeof(float) + 1;
    send_ = memory.allocate(capacity_);
    receive_ = memory.allocate(capacity_);
    std::vector<float> data(capacity_ + period);
    for (size_t i = 0; i < data.size(); ++i) data[i] = static_cast<float>(weight(rank_) * (i % period + 1));
    sawtooth_ = memory.allocate(data.size());
    memory.copy(sawtooth_.get(), data.data(), data.size());
    memory.finish();
    memory.read(sawtooth_.get(), capacity_);  // so that nothing is allocated between cells
  }

  // Reductions come last, and their non-blocking forms last of all: those are where an MPI may crash on device memory.
  bool run() {
    if (options_.memory == "host" || options_.memory == "device") {
      for (const Operation& operation : operations) run_sizes(operation, "copies");
    }
    for (const bool reductions : {false, true}) {
      for (const char* form : {"blocking", "nonblocking"}) {
        for (const Operation& operation : operations) {
          if (operation.reduces() == reductions) run_sizes(operation, form);
        }
      }
    }
    stopwatch_.close();
    return all_right_;
  }

 private:
  struct Timing {
    double microseconds;
    bool right;
  };

  void run_sizes(const Operation& operation, const std::string& form) {
    const bool moves_data = operation.flow != Flow::none;
    if (!options_.wants(operation.name, form) || (form == "copies" && !moves_data)) return;
    for (const size_t bytes : moves_data ? options_.sizes_bytes : std::vector<size_t>{0}) {
      const Cell cell{operation, static_cast<int>(bytes / sizeof(float)), ranks_};
      const Timing timing = form == "copies" ? Timing{time_copies(cell), true} : time_calls(cell, form == "blocking");
      all_right_ = all_right_ && timing.right;
      if (rank_ != 0) continue;
      std::printf("%s %s %zu %.3f%s\n", operation.name, form.c_str(), bytes, timing.microseconds,
                  timing.right ? "" : " wrong");
      std::fflush(stdout);
    }
  }

  void rewrite(int count) {
    phase_ = (phase_ + 64) % (period / 64 * 64);  // whole cache lines, for a fast copy
    memory_.copy(send_.get(), sawtooth_.get() + phase_, count);
    memory_.finish();
  }

  Timing time_calls(const Cell& cell, bool blocking) {
    const Blocks blocks = cell.blocks(rank_);
    Arguments arguments{
        send_.get(), receive_.get(),   blocks.counts[rank_], blocks, std::vector<MPI_Datatype>(ranks_, MPI_FLOAT),
        rank_,       cells_++ % ranks_};
    const auto call = [&] {
      MPI_Request request = MPI_REQUEST_NULL;
      cell.operation.start(arguments, blocking ? nullptr : &request);
      if (!blocking) MPI_Wait(&request, MPI_STATUS_IGNORE);
      if (++arguments.root == ranks_) arguments.root = 0;
    };
    const auto prepare = [this, count = cell.send_count(rank_)] { rewrite(count); };

    const std::vector<Piece> pieces = cell.result(rank_, arguments.root);
    const size_t end = pieces.empty() ? 0 : pieces.back().to + pieces.back().count;
    memory_.poison(receive_.get(), end + 1);
    prepare();
    call();
    const float* const received = memory_.read(receive_.get(), end + 1);
    int wrong = int{end > 0 && !std::isnan(received[end])};
    for (const Piece& piece : pieces) wrong += int{!holds_sawtooth(received, piece, phase_)};
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);

    // An MPI may map a peer's GPU buffers, or first touch its shared memory, when that one is first the root.
    const int roots = cell.operation.has_root() ? ranks_ : 1;
    for (int root = 1; root < roots; ++root) call();
    return {stopwatch_.microseconds(options_.fresh ? Stopwatch::Step(prepare) : nullptr, call, roots), wrong == 0};
  }

  double time_copies(const Cell& cell) {
    return options_.memory == "host" ? time_copies_by_all(cell) : time_copies_by_one(cell);
  }

  // Each rank copies as many bytes as it receives, within its own memory.
  double time_copies_by_all(const Cell& cell) {
    const std::vector<Piece> pieces = cell.result(rank_, 0);
    const int count = pieces.empty() ? 0 : pieces.back().to + pieces.back().count;
    const auto call = [&] { memory_.copy(receive_.get(), send_.get(), count); };
    rewrite(count);
    call();
    return stopwatch_.microseconds(options_.fresh ? Stopwatch::Step([&] { rewrite(count); }) : nullptr, call);
  }

  // Rank 0 alone copies every block that any rank receives, or for a reduction every rank's contribution, between
  // buffers of its own that stand for all the ranks'.
  double time_copies_by_one(const Cell& cell) {
    struct Copy {
      float* to;
      const float* from;
      int count;
    };
    std::vector<Copy> copies;
    while (rank_ == 0 && stand_ins_.size() < 2 * size_t(ranks_)) stand_ins_.push_back(memory_.allocate(capacity_));
    for (int rank = 0; rank_ == 0 && rank < ranks_; ++rank) {
      const std::vector<Piece> contribution = {{0, 0, cell.send_count(rank), rank, rank}};
      for (const Piece& piece : cell.operation.reduces() ? contribution : cell.result(rank, 0)) {
        copies.push_back({stand_ins_[ranks_ + rank].get() + piece.to, stand_ins_[piece.first_source].get() + piece.from,
                          piece.count});
      }
    }
    const auto call = [&] {
      for (const Copy& copy : copies) memory_.copy(copy.to, copy.from, copy.count);
      if (rank_ == 0) memory_.finish();
    };
    call();
    return stopwatch_.microseconds(nullptr, call);
  }

  const Options& options_;
  Memory& memory_;
  Stopwatch stopwatch_;
  int rank_ = 0;
  int ranks_ = 0;
  size_t capacity_ = 0;
  Floats send_, receive_, sawtooth_;
  std::vector<Floats> stand_ins_;
  int phase_ = 0;
  int cells_ = 0;
  bool all_right_ = true;
};

int run(int argc, char** argv) {
  Words names;
  for (const Operation& operation : operations) names.emplace_back(operation.name);
  const Options options = parse_options({argv + 1, argv + argc}, names);
  if (options.help) {
    std::fputs(usage, stdout);
    return 0;
  }
  const std::unique_ptr<Memory> memory = open_memory(options.memory);
  MPI_Init(&argc, &argv);
  Sweep sweep(options, *memory);  // its buffers outlive MPI, which may hold mappings of them
  const bool right = sweep.run();
  MPI_Finalize();
  return right ? 0 : 1;
}

}  // namespace
}  // namespace plain

int main(int argc, char** argv) {
  try {
    return plain::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "plain-collectives: %s\n", error.what());
    const int status = dynamic_cast<const std::invalid_argument*>(&error) ? 2 : 1;
    int started = 0;
    MPI_Initialized(&started);
    if (started != 0) MPI_Abort(MPI_COMM_WORLD, status);
    return status;
  }
}
