// Times messages between the device memory of two ranks in any MPI, beside the bare copy that they amount to.
#include <functional>
#include <string>

#include "bench/plain/program.hpp"

namespace plain {
namespace {

constexpr const char* messages_usage = R"(Usage: plain-messages [latency] [column] [--sizes BYTES,..]
Ranks 0 and 1 take turns to send. Prints "OPERATION FORM BYTES MICROSECONDS" for one way, and "wrong" after a wrong result.
  latency  at each size (256,64K,1M,8M,64M):
             latency copies     the receiver's cudaMemcpyAsync from the sender's memory, mapped by IPC, and a wait
             latency blocking   MPI_Send and MPI_Recv
             latency rewritten  the same, with the send buffers rewritten before each round trip
  column   the last two forms, for 4096 blocks of 8 bytes that are 512 bytes apart
)";

struct Rally {
  Rally(Job& given, size_t floats) : job{given}, count{floats} { job.fill(original.get(), count, 1); }

  // Checks the first `checked` floats that arrive, and times `leg`, which all ranks run for each sender in turn.
  void time(const std::string& what, size_t bytes, size_t checked, const std::function<void(int sender)>& leg) const {
    const auto rewrite = [&] {
      job.memory->copy(send.get(), original.get(), count);
      job.memory->finish();
    };
    const auto round_trip = [&] {
      for (const int sender : {0, 1}) leg(sender);
    };
    rewrite();
    job.fill(receive.get(), count, 0);
    MPI_Barrier(MPI_COMM_WORLD);
    round_trip();
    const bool is_right = job.rank > 1 || job.holds(receive.get(), checked, 1);
    const Stopwatch::Step prepare = what.ends_with("rewritten") ? Stopwatch::Step{rewrite} : nullptr;
    job.print(what, bytes, job.stopwatch->microseconds(prepare, round_trip) / 2, is_right);
  }

  void time_messages(const std::string& name, int elements, MPI_Datatype type, size_t checked) const {
    int element_bytes = 0;
    MPI_Type_size(type, &element_bytes);
    for (const char* const form : {" blocking", " rewritten"}) {
      time(name + form, static_cast<size_t>(elements) * element_bytes, checked, [&](int sender) {
        if (job.rank == sender) MPI_Send(send.get(), elements, type, 1 - sender, 0, MPI_COMM_WORLD);
        if (job.rank == 1 - sender)
          MPI_Recv(receive.get(), elements, type, sender, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      });
    }
  }

  // This comes first, since MPI may keep its own mapping of a buffer, and a process can have only one.
  void time_copies() const {
    const Floats from_0 = job.map(send.get(), 0, 1);
    const Floats from_1 = job.map(send.get(), 1, 0);
    const float* const source = (job.rank == 0 ? from_1 : from_0).get();
    if (!Job::holds_for_all(job.rank > 1 || source != nullptr)) return;
    time("latency copies", count * sizeof(float), count, [&](int sender) {
      job.stopwatch->align_ranks();
      if (job.rank != 1 - sender) return;
      job.memory->copy(receive.get(), source, count);
      job.memory->finish();
    });
  }

  Job& job;
  size_t count;
  Floats original = job.memory->allocate(count);
  Floats send = job.memory->allocate(count);
  Floats receive = job.memory->allocate(count);
};

// No buffer is freed until the end, as some MPIs mistake a new one for an old one at the same address.
void time_latencies(Job& job) {
  for (const size_t bytes : job.sizes_bytes) {
    const Rally rally{job, bytes / sizeof(float)};
    job.kept.insert(job.kept.end(), {rally.send, rally.receive});
    rally.time_copies();
    rally.time_messages("latency", static_cast<int>(rally.count), MPI_FLOAT, rally.count);
  }
}

void time_column(Job& job) {
  constexpr size_t rows = 4096;
  constexpr size_t row_floats = 128;
  constexpr size_t column_floats = 2;
  const Rally rally{job, rows * row_floats};
  job.kept.insert(job.kept.end(), {rally.send, rally.receive});
  MPI_Datatype column = MPI_DATATYPE_NULL;
  MPI_Type_vector(rows, column_floats, row_floats, MPI_FLOAT, &column);
  MPI_Type_commit(&column);
  rally.time_messages("column", 1, column, column_floats);
  MPI_Type_free(&column);
}

}  // namespace
}  // namespace plain

int main(int argc, char** argv) {
  using namespace plain;
  const Program program{messages_usage, "256,64K,1M,8M,64M", {{"latency", time_latencies}, {"column", time_column}}};
  return program.run(argc, argv);
}
