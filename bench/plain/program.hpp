// What the plain programs that time one GPU feature share: their command line, their start and their rows.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/plain/memory.hpp"
#include "bench/plain/options.hpp"
#include "bench/plain/stopwatch.hpp"

namespace plain {

struct Job {
  int rank = 0;
  int ranks = 0;
  std::vector<size_t> sizes_bytes;
  int repeats = 10'000;
  CudaMemory* memory = nullptr;
  Stopwatch* stopwatch = nullptr;
  bool all_right = true;
  std::vector<Floats> kept;  // until MPI has ended

  // Collective.
  static bool holds_for_all(bool holds) {
    int all = holds ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &all, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    return all != 0;
  }

  // Collective. Rank 0 prints "OPERATION FORM NUMBER FIGURE", as compare-mpi.sh reads it.
  void print(const std::string& what, size_t number, double figure, bool is_right = true) {
    is_right = holds_for_all(is_right);
    all_right = all_right && is_right;
    if (rank != 0) return;
    std::printf("%s %zu %.2f%s\n", what.c_str(), number, figure, is_right ? "" : " wrong");
    std::fflush(stdout);
  }

  // Collective. The owner's allocation as `user` maps it; null on other ranks, and where IPC is refused, as across
  // nodes.
  [[nodiscard]] Floats map(float* allocation, int owner, int user) const {
    cudaIpcMemHandle_t handle{};
    const bool is_exported = holds_for_all(rank != owner || cudaIpcGetMemHandle(&handle, allocation) == cudaSuccess);
    MPI_Bcast(&handle, sizeof handle, MPI_BYTE, owner, MPI_COMM_WORLD);
    void* mapped = nullptr;
    if (rank != user) return nullptr;
    if (is_exported && cudaIpcOpenMemHandle(&mapped, handle, cudaIpcMemLazyEnablePeerAccess) == cudaSuccess) {
      return {static_cast<float*>(mapped), cudaIpcCloseMemHandle};
    }
    std::printf("# no bare copy: rank %d cannot map rank %d's memory\n", user, owner);
    return nullptr;
  }

  void fill(float* data, size_t count, float value) const {
    const std::vector<float> values(count, value);
    memory->copy(data, values.data(), count);
    memory->finish();
  }
  [[nodiscard]] bool holds(const float* data, size_t count, float value) const {
    const float* const values = memory->read(data, count);
    return std::all_of(values, values + count, [=](float each) { return each == value; });
  }
};

struct Program {
  const char* usage;
  const char* usual_sizes;
  std::map<std::string, std::function<void(Job&)>> measurements;

  // Returns the names of the measurements to take.
  Words parse(const Words& arguments, Job& job) const {
    Words known;
    Words chosen;
    for (const auto& measurement : measurements) known.push_back(measurement.first);
    job.sizes_bytes = parse_sizes(usual_sizes);
    for (auto word = arguments.begin(); word != arguments.end(); ++word) {
      const std::string& name = *word;
      if (name != "--sizes" && name != "--repeats") {
        chosen.push_back(one_of(known, name));
        continue;
      }
      ++word;
      if (word == arguments.end() || word->empty()) throw std::invalid_argument(name + " needs a value");
      if (name == "--sizes") {
        job.sizes_bytes = parse_sizes(*word);
      } else {
        const bool is_count = word->size() <= 6 && word->find_first_not_of("0123456789") == std::string::npos;
        job.repeats = is_count ? std::stoi(*word) : 0;
        if (job.repeats < 10) throw std::invalid_argument("--repeats needs a number from 10 to 999999");
      }
    }
    return chosen.empty() ? known : chosen;
  }

  // The exit status is 1 after a wrong result or a failure, and 2 for bad usage.
  int run(int argc, char** argv) const {
    try {
      const Words arguments(argv + 1, argv + argc);
      if (contains(arguments, "--help")) return std::fputs(usage, stdout) < 0 ? 1 : 0;
      Job job;
      const Words chosen = parse(arguments, job);
      CudaMemory memory("device");
      MPI_Init(&argc, &argv);
      MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
      MPI_Comm_size(MPI_COMM_WORLD, &job.ranks);
      if (job.ranks < 2) throw std::invalid_argument("start 2 ranks or more");
      Stopwatch stopwatch(0.1);
      job.memory = &memory;
      job.stopwatch = &stopwatch;
      for (const std::string& name : chosen) measurements.at(name)(job);
      stopwatch.close();
      MPI_Finalize();
      return job.all_right ? 0 : 1;
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
      return dynamic_cast<const std::invalid_argument*>(&error) != nullptr ? 2 : 1;
    }
  }
};

}  // namespace plain
