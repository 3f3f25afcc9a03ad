// Plain MPI programs that know nothing of trimtab. Each exits 0 only if all that it checked was right.
#pragma once

#include <mpi.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#define REQUIRE(condition) scenario::require(condition, #condition, __LINE__)

namespace scenario {

inline void require(bool holds, const char* condition, int line) {
  if (holds) return;
  std::fprintf(stderr, "line %d: %s does not hold\n", line, condition);
  std::_Exit(1);
}

inline int rank(MPI_Comm comm = MPI_COMM_WORLD) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

inline int size(MPI_Comm comm = MPI_COMM_WORLD) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  return size;
}

// Also before MPI_Init.
inline bool launched_as(const std::string& rank) {
  const char* const own = std::getenv("OMPI_COMM_WORLD_RANK");
  return own != nullptr && own == rank;
}

using Words = std::vector<std::string>;
using Scenarios = std::map<std::string, void (*)(const Words& words)>;

// The first argument names the scenario, which initialises MPI itself.
inline int run(const Scenarios& scenarios, int argc, char** argv) {
  const Words words(argv, argv + argc);
  REQUIRE(words.size() > 1 && scenarios.contains(words[1]));
  scenarios.at(words[1])(words);
  return MPI_Finalize();
}

}  // namespace scenario
