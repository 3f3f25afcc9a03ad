// Runs many scenarios in one MPI job. A failed check is printed with its scenario and case, and the job goes on.
#pragma once

#include <dlfcn.h>

#include <source_location>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tests/messages/gpu.hpp"
#include "tests/preload/scenario.hpp"

#define CHECK(condition) scenario::check(condition, #condition " does not hold")
#define CHECK_EQUAL(actual, expected) scenario::check_equal(actual, expected, #actual)
#define SCENARIO(function) (scenario::Scenario{#function, function})

namespace scenario {

using Place = std::source_location;

struct Scenario {
  std::string_view name;
  void (*run)();
};

// A scenario is selected by its own name or its group's. All are for two ranks unless their file says otherwise.
struct Group {
  std::string_view name;
  std::vector<Scenario> scenarios;
};

// Open MPI's own function of that name.
template <typename Function>
Function* beneath_the_layer(Function* /*signature*/, const char* name) {
  Dl_info library{};
  REQUIRE(::dladdr(::dlsym(RTLD_DEFAULT, "PMPI_Get_version"), &library) != 0);
  return reinterpret_cast<Function*>(::dlsym(::dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD), name));
}

std::vector<Group> transfer_groups();
std::vector<Group> mode_groups();
std::vector<Group> matching_groups();
std::vector<Group> request_groups();
std::vector<Group> error_groups();
std::vector<Group> surrounding_groups();
std::vector<Group> gpu_memory_groups();
// Those of tests/collectives.
std::vector<Group> call_groups();
std::vector<Group> pending_groups();
std::vector<Group> communicator_lifetime_groups();
std::vector<Group> mistake_groups();
// Those of tests/api.
std::vector<Group> api_groups();
// Those of tests/files.
std::vector<Group> file_groups();
// Those of tests/stress.
std::vector<Group> stress_groups();
std::vector<Group> scale_groups();
std::vector<Group> huge_groups();

// The arguments are groups, scenarios and options as NAME=VALUE. Without a GPU, every kind of memory is host memory.
int run_scenarios(const Words& command, Gpu* gpu, const std::vector<Group>& own_groups = {});

Gpu* gpu();
const std::string& program();
std::string option(std::string_view name, std::string_view otherwise = "");
Words split_at(char separator, const std::string& text);

// Gives the scenario its whole time limit again.
void restart_clock();

// Names what this thread is trying, for a failure, a crash or a timeout to print.
void describe(const std::string& what);

void check(bool holds, const std::string& complaint, Place place = Place::current());
void check_equal(long long actual, long long expected, const char* what, Place place = Place::current());

// A failed check, or with the option errors=fatal the end of the job, as it is by default in MPI.
void report_error(int status);

// An MPI error is a failed check, except while one of these lives.
class ExpectedErrors {
 public:
  ExpectedErrors();
  ExpectedErrors(const ExpectedErrors&) = delete;
  ExpectedErrors& operator=(const ExpectedErrors&) = delete;
  ~ExpectedErrors();

  // The call that returned `status` was of this class, and called `comm`'s handler once and no other.
  void expect(int status, int error_class, MPI_Comm comm, Place place = Place::current());

  std::vector<MPI_Comm> handled;
};

int class_of(int status);

inline int peer() { return 1 - rank(); }
inline void meet() { MPI_Barrier(MPI_COMM_WORLD); }

}  // namespace scenario
