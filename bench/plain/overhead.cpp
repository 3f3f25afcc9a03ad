// What the layer costs a call: a look-up in the built-in table, and collectives of one rank that are handed to Open
// MPI, beside the same calls made to Open MPI directly. It takes Google Benchmark's options, and --cuda, which
// starts CUDA first, so that the driver is asked where each buffer is.
#include <benchmark/benchmark.h>
#include <dlfcn.h>
#include <mpi.h>
#include <trimtab.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "bench/plain/memory.hpp"
#include "coll/policy.hpp"

namespace {

using namespace trimtab;

void look_up(benchmark::State& state, Operation op, std::size_t bytes) {
  const Shape shape{.ranks = 16, .nodes = 1, .ranks_per_node = 16};
  const Plan plan{Policy{}, shape};
  const Facts facts{.problem = {.op = op, .bytes = bytes, .shape = shape}};
  for ([[maybe_unused]] const auto iteration : state) {
    benchmark::DoNotOptimize(&plan.select(facts));
  }
}

enum class Way : std::uint8_t { open_mpi, native, native_on_asserted_memory };

// Open MPI's function of that name is found through one that trimtab does not define.
template <typename Function>
Function* prepare(Way way, Function* layered, const char* name) {
  trimtab_comm_assert_memory(MPI_COMM_WORLD, way == Way::native_on_asserted_memory ? "system" : "");
  if (way != Way::open_mpi) return layered;
  Dl_info open_mpi{};
  ::dladdr(::dlsym(RTLD_NEXT, "PMPI_Wtime"), &open_mpi);
  return reinterpret_cast<Function*>(::dlsym(::dlopen(open_mpi.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name));
}

void allreduce(benchmark::State& state, Way way) {
  auto* const function = prepare(way, MPI_Allreduce, "PMPI_Allreduce");
  const double input = 1;
  double sum = 0;
  for ([[maybe_unused]] const auto iteration : state) function(&input, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  if (sum != input) state.SkipWithError("the sum is wrong");
}

void bcast(benchmark::State& state, Way way) {
  auto* const function = prepare(way, MPI_Bcast, "PMPI_Bcast");
  double value = 1;
  for ([[maybe_unused]] const auto iteration : state) function(&value, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
}

// More counts in turn than a communicator remembers.
void unrepeated(benchmark::State& state, Way way) {
  auto* const function = prepare(way, MPI_Bcast, "PMPI_Bcast");
  std::array<double, 16> values{};
  std::size_t calls = 0;
  for ([[maybe_unused]] const auto iteration : state) {
    function(values.data(), static_cast<int>(calls++ % values.size()) + 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  }
}

void gatherv(benchmark::State& state, Way way) {
  auto* const function = prepare(way, MPI_Gatherv, "PMPI_Gatherv");
  const double input = 1;
  double output = 0;
  const int count = 1;
  const int offset = 0;
  for ([[maybe_unused]] const auto iteration : state) {
    function(&input, 1, MPI_DOUBLE, &output, &count, &offset, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  }
  if (output != input) state.SkipWithError("the block is wrong");
}

void ibcast(benchmark::State& state, Way way) {
  auto* const start = prepare(way, MPI_Ibcast, "PMPI_Ibcast");
  auto* const wait = prepare(way, MPI_Wait, "PMPI_Wait");
  double value = 1;
  for ([[maybe_unused]] const auto iteration : state) {
    MPI_Request request = MPI_REQUEST_NULL;
    start(&value, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD, &request);
    wait(&request, MPI_STATUS_IGNORE);
  }
}

BENCHMARK_CAPTURE(look_up, allreduce_8, Operation::allreduce, 8);
BENCHMARK_CAPTURE(look_up, allreduce_16M, Operation::allreduce, 16 << 20);
BENCHMARK_CAPTURE(look_up, alltoall_8K, Operation::alltoall, 8 << 10);
BENCHMARK_CAPTURE(allreduce, open_mpi, Way::open_mpi);
BENCHMARK_CAPTURE(allreduce, native, Way::native);
BENCHMARK_CAPTURE(allreduce, asserted, Way::native_on_asserted_memory);
BENCHMARK_CAPTURE(bcast, open_mpi, Way::open_mpi);
BENCHMARK_CAPTURE(bcast, native, Way::native);
BENCHMARK_CAPTURE(bcast, asserted, Way::native_on_asserted_memory);
BENCHMARK_CAPTURE(unrepeated, open_mpi, Way::open_mpi);
BENCHMARK_CAPTURE(unrepeated, native, Way::native);
BENCHMARK_CAPTURE(gatherv, open_mpi, Way::open_mpi);
BENCHMARK_CAPTURE(gatherv, native, Way::native);
BENCHMARK_CAPTURE(ibcast, open_mpi, Way::open_mpi);
BENCHMARK_CAPTURE(ibcast, native, Way::native);

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const bool starts_cuda = argc == 2 && std::string_view{argv[1]} == "--cuda";
  if (!starts_cuda && benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  try {
    if (starts_cuda) plain::open_memory("device");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "overhead: --cuda: %s\n", error.what());
    return 1;
  }
  ::setenv("TRIMTAB_FORCE", "allreduce=native,bcast=native,gatherv=native", 1);
  MPI_Init(&argc, &argv);
  benchmark::RunSpecifiedBenchmarks();
  return MPI_Finalize();
}
