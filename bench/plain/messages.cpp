// Times messages between the device memory of two ranks in any MPI, beside the bare copy that they amount to.
#include <array>
#include <functional>
#include <string>
#include <vector>

#include "bench/plain/program.hpp"

namespace plain {
namespace {

constexpr const char* messages_usage = R"(Usage: plain-messages [latency] [column] [--sizes BYTES,..]
Two ranks take turns to send. Prints "OPERATION FORM BYTES MICROSECONDS" for one way, and "wrong" after a wrong result.
  latency  at each size (256,64K,1M,8M,64M):
             latency copies     a flag in shared memory, then the receiver's cudaMemcpyAsync over IPC and its wait
             latency blocking   MPI_Send and MPI_Recv
             latency rewritten  the same, with the send buffers rewritten before each round trip
  column   the last two forms, for 4096 blocks of 8 bytes that are 512 bytes apart
)";

// The floats of a buffer that travel: the first `block` of every `stride`.
struct Spacing {
  size_t block = 1;
  size_t stride = 1;
};

class Rally {
 public:
  // No buffer that MPI has seen is freed before it ends: some mistake a new one for an old one at the same address.
  Rally(Job& job, size_t count, Spacing spacing = {}) : job_{job}, count_{count}, spacing_{spacing} {
    if (job.ranks != 2) throw std::invalid_argument("start 2 ranks");
    job.kept.insert(job.kept.end(), {send_, receive_});
    std::vector<float> values(count + phases * phase_floats);
    for (size_t index = 0; index < values.size(); ++index) values[index] = value_of(job.rank, index);
    job.memory->copy(values_.get(), values.data(), values.size());
    job.memory->finish();
  }

  void time_messages(const std::string& name, int elements, MPI_Datatype type) {
    for (const char* const form : {" blocking", " rewritten"}) {
      time(name + form, [&](bool sends) {
        if (sends) MPI_Send(send_.get(), elements, type, peer(), 0, MPI_COMM_WORLD);
        if (!sends) MPI_Recv(receive_.get(), elements, type, peer(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      });
    }
  }

  // This comes first, since MPI may keep its own mapping of a buffer, and a process can have only one.
  void time_copies() {
    const std::array mapped{job_.map(send_.get(), 0, 1), job_.map(send_.get(), 1, 0)};
    const float* const source = mapped.at(peer()).get();
    if (!Job::holds_for_all(source != nullptr)) return;
    time("latency copies", [&](bool sends) {
      job_.stopwatch->align_ranks();
      if (sends) return;
      job_.memory->copy(receive_.get(), source, count_);
      job_.memory->finish();
    });
  }

 private:
  static constexpr size_t phases = 8;
  static constexpr size_t phase_floats = 64;

  static float value_of(int rank, size_t index) { return static_cast<float>(index % 8191 * 2 + rank + 1); }
  [[nodiscard]] int peer() const { return 1 - job_.rank; }

  void rewrite(size_t phase) const {
    job_.memory->copy(send_.get(), values_.get() + phase * phase_floats, count_);
    job_.memory->finish();
  }

  [[nodiscard]] bool has_received(size_t phase) const {
    const float* const received = job_.memory->read(receive_.get(), count_);
    for (size_t index = 0; index < count_; ++index) {
      const bool travels = index % spacing_.stride < spacing_.block;
      if (received[index] != (travels ? value_of(peer(), index + phase * phase_floats) : 0)) return false;
    }
    return true;
  }

  // A round trip with data that none before it had is then checked.
  void time(const std::string& what, const std::function<void(bool sends)>& leg) {
    const auto round_trip = [&] {
      for (const int sender : {0, 1}) leg(job_.rank == sender);
    };
    const Stopwatch::Step prepare = [&] { rewrite(0); };
    prepare();
    round_trip();
    const double us = job_.stopwatch->microseconds(what.ends_with("rewritten") ? prepare : nullptr, round_trip) / 2;
    checks_ = checks_ % (phases - 1) + 1;
    rewrite(checks_);
    job_.fill(receive_.get(), count_, 0);
    round_trip();
    job_.print(what, count_ / spacing_.stride * spacing_.block * sizeof(float), us, has_received(checks_));
  }

  Job& job_;
  size_t count_;
  Spacing spacing_;
  Floats values_ = job_.memory->allocate(count_ + phases * phase_floats);
  Floats send_ = job_.memory->allocate(count_);
  Floats receive_ = job_.memory->allocate(count_);
  size_t checks_ = 0;
};

void time_latencies(Job& job) {
  for (const size_t bytes : job.sizes_bytes) {
    Rally rally{job, bytes / sizeof(float)};
    rally.time_copies();
    rally.time_messages("latency", static_cast<int>(bytes / sizeof(float)), MPI_FLOAT);
  }
}

void time_column(Job& job) {
  constexpr size_t rows = 4096;
  constexpr Spacing spacing{.block = 2, .stride = 128};
  Rally rally{job, rows * spacing.stride, spacing};
  MPI_Datatype column = MPI_DATATYPE_NULL;
  MPI_Type_vector(rows, spacing.block, spacing.stride, MPI_FLOAT, &column);
  MPI_Type_commit(&column);
  rally.time_messages("column", 1, column);
  MPI_Type_free(&column);
}

}  // namespace
}  // namespace plain

int main(int argc, char** argv) {
  using namespace plain;
  const Program program{messages_usage, "256,64K,1M,8M,64M", {{"latency", time_latencies}, {"column", time_column}}};
  return program.run(argc, argv);
}
