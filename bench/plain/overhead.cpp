// What the layer costs a call: a look-up in the built-in table, and collectives of one rank that are handed to Open
// MPI, beside the same calls made to Open MPI directly. It takes Google Benchmark's options, and --cuda, which
// starts CUDA first, so that the driver is asked where each buffer is.
#include <benchmark/benchmark.h>
#include <dlfcn.h>
#include <mpi.h>
#include <trimtab.h>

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

BENCHMARK_CAPTURE(look_up, allreduce_8, Operation::allreduce, 8);
BENCHMARK_CAPTURE(look_up, allreduce_16M, Operation::allreduce, 16 << 20);
BENCHMARK_CAPTURE(look_up, alltoall_8K, Operation::alltoall, 8 << 10);
BENCHMARK_CAPTURE(allreduce, open_mpi, Way::open_mpi);
BENCHMARK_CAPTURE(allreduce, native, Way::native);
BENCHMARK_CAPTURE(allreduce, asserted, Way::native_on_asserted_memory);
BENCHMARK_CAPTURE(bcast, open_mpi, Way::open_mpi);
BENCHMARK_CAPTURE(bcast, native, Way::native);
BENCHMARK_CAPTURE(bcast, asserted, Way::native_on_asserted_memory);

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
  ::setenv("TRIMTAB_FORCE", "allreduce=native,bcast=native", 1);
  MPI_Init(&argc, &argv);
  benchmark::RunSpecifiedBenchmarks();
  return MPI_Finalize();
}
