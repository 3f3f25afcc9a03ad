#include "tests/messages/harness.hpp"

#include <linux/capability.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <limits>
#include <sstream>

#include "tests/one_sided/groups.hpp"

namespace scenario {

// Null in a program without those of tests/streams.
[[gnu::weak]] std::vector<Group> stream_groups();

namespace {

constexpr unsigned seconds_per_scenario = 40;
constexpr int complaints_per_scenario = 4;

struct Harness {
  Words command;
  Gpu* gpu = nullptr;
  int rank = 0;
  std::string_view scenario = "MPI_Init";
  std::atomic<int> complaints = 0;  // of this scenario
  std::atomic<bool> failed = false;
  ExpectedErrors* expected = nullptr;
  std::array<struct sigaction, NSIG> earlier_handlers{};
} harness;

// Formatted beforehand, since a signal handler prints it.
thread_local std::array<char, 256> description{};

void print_last_words(int signal) {
  const std::string_view cause = signal == SIGALRM ? "TIMED OUT " : "CRASHED ";
  for (const std::string_view text : {cause, std::string_view{description.data()}, std::string_view{"\n"}}) {
    if (::write(STDERR_FILENO, text.data(), text.size()) < 0) break;
  }
  if (signal == SIGALRM) {
    ::sleep(1);  // the other ranks are about to say where they are
    std::_Exit(1);
  }
  ::sigaction(signal, &harness.earlier_handlers.at(signal), nullptr);
  std::raise(signal);
}

// NOLINTNEXTLINE(readability-non-const-parameter): MPI's signature
void handle_error(MPI_Comm* comm, int* status, ...) {
  if (harness.expected != nullptr) {
    harness.expected->handled.push_back(*comm);
    return;
  }
  report_error(*status);
}

void mask_alarm(int how) {
  sigset_t alarm{};
  ::sigemptyset(&alarm);
  ::sigaddset(&alarm, SIGALRM);
  ::pthread_sigmask(how, &alarm, nullptr);
}

// As `ulimit -l 0` does, and for root too, whom a capability would exempt.
void forbid_locking_memory() {
  const rlimit nothing{};
  REQUIRE(::setrlimit(RLIMIT_MEMLOCK, &nothing) == 0);
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  REQUIRE(::syscall(SYS_capget, &header, sets.data()) == 0);
  sets[0].effective &= ~(1U << CAP_IPC_LOCK);
  REQUIRE(::syscall(SYS_capset, &header, sets.data()) == 0);
  REQUIRE(::syscall(SYS_mlock, &header, sizeof header) != 0);  // a sanitizer makes mlock() succeed
}

void start_mpi() {
  // Threads that start meanwhile inherit the mask, which leaves the alarm to one that knows what it was trying.
  mask_alarm(SIG_BLOCK);
  int provided = 0;
  const int wanted = option("threads").empty() ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE;
  MPI_Init_thread(nullptr, nullptr, wanted, &provided);
  mask_alarm(SIG_UNBLOCK);
  REQUIRE(provided >= wanted);
  harness.rank = rank();

  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(handle_error, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
  MPI_Errhandler_free(&handler);

  struct sigaction action{};
  action.sa_handler = print_last_words;
  for (const int signal : {SIGALRM, SIGSEGV, SIGBUS, SIGABRT}) {
    ::sigaction(signal, &action, &harness.earlier_handlers.at(signal));
  }
}

std::vector<Scenario> selected_scenarios(std::vector<Group> groups) {
  for (const auto more :
       {access_groups,      atomic_groups,     epoch_groups,    window_lifetime_groups, window_misuse_groups,
        transfer_groups,    mode_groups,       matching_groups, request_groups,         error_groups,
        surrounding_groups, gpu_memory_groups, call_groups,     pending_groups,         communicator_lifetime_groups,
        mistake_groups,     api_groups,        file_groups,     stress_groups,          scale_groups,
        huge_groups}) {
    std::ranges::move(more(), std::back_inserter(groups));
  }
  if (stream_groups != nullptr) std::ranges::move(stream_groups(), std::back_inserter(groups));
  std::vector<Scenario> selected;
  for (const std::string& word : std::span{harness.command}.subspan(1)) {
    const std::size_t before = selected.size();
    for (const Group& group : groups) {
      std::ranges::copy_if(group.scenarios, std::back_inserter(selected),
                           [&](const Scenario& one) { return word == group.name || word == one.name; });
    }
    if (selected.size() > before || word.find('=') != std::string::npos) continue;
    std::fprintf(stderr, "there is no scenario or group \"%s\"\n", word.c_str());
    std::_Exit(2);
  }
  return selected;
}

void begin(std::string_view scenario) {
  harness.scenario = scenario;
  harness.complaints = 0;
  describe("");
  restart_clock();
}

}  // namespace

void restart_clock() { ::alarm(std::stoi(option("seconds", std::to_string(seconds_per_scenario)))); }

int run_scenarios(const Words& command, Gpu* gpu, const std::vector<Group>& own_groups) {
  // Buffers come and go, and faulting their pages in anew would take most of the time.
  ::mallopt(M_MMAP_MAX, 0);
  ::mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());
  harness.command = command;
  harness.gpu = gpu;
  const std::vector<Scenario> scenarios = selected_scenarios(own_groups);
  if (!option("no_locked_memory").empty()) forbid_locking_memory();
  if (!option("gpu_first").empty()) gpu->release(Kind::device, gpu->allocate(Kind::device, 1));
  start_mpi();
  // faults=open@1,pin refuses IPC mappings on rank 1, and pinning on every rank.
  for (const std::string& fault : split_at(',', option("faults"))) {
    const Words parts = split_at('@', fault);
    if (parts.size() == 1 || std::stoi(parts[1]) == rank()) REQUIRE(gpu->inject(parts[0]));
  }
  for (const Scenario& scenario : scenarios) {
    begin(scenario.name);
    const double start = MPI_Wtime();
    scenario.run();
    describe("after its end");
    meet();
    if (rank() == 0) std::printf("ran %s in %.2f s\n", std::string{scenario.name}.c_str(), MPI_Wtime() - start);
    std::fflush(stdout);
  }
  begin("MPI_Finalize");
  MPI_Finalize();
  return harness.failed ? 1 : 0;
}

Gpu* gpu() { return harness.gpu; }
const std::string& program() { return harness.command.front(); }

std::string option(std::string_view name, std::string_view otherwise) {
  for (const std::string& word : harness.command) {
    if (word.starts_with(std::string{name} + '=')) return word.substr(name.size() + 1);
  }
  return std::string{otherwise};
}

Words split_at(char separator, const std::string& text) {
  Words parts;
  std::istringstream stream{text};
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

void describe(const std::string& what) {
  std::snprintf(description.data(), description.size(), "%s on rank %d (%s)", std::string{harness.scenario}.c_str(),
                harness.rank, what.c_str());
}

void check(bool holds, const std::string& complaint, Place place) {
  if (holds) return;
  harness.failed = true;
  if (++harness.complaints > complaints_per_scenario) return;
  const std::string_view file = place.file_name();
  std::fprintf(stderr, "FAILED %s: %s:%u: %s\n", description.data(), file.data() + (file.rfind('/') + 1), place.line(),
               complaint.c_str());
}

void report_error(int status) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  if (option("errors") == "fatal") {
    std::fprintf(stderr, "ENDED %s: %s\n", description.data(), text.data());
    std::_Exit(1);
  }
  check(false, text.data());
}

void check_equal(long long actual, long long expected, const char* what, Place place) {
  if (actual == expected) return;
  check(false, std::string{what} + " is " + std::to_string(actual) + ", not " + std::to_string(expected), place);
}

ExpectedErrors::ExpectedErrors() { harness.expected = this; }
ExpectedErrors::~ExpectedErrors() { harness.expected = nullptr; }

void ExpectedErrors::expect(int status, int error_class, MPI_Comm comm, Place place) {
  check_equal(class_of(status), error_class, "the error class", place);
  check_equal(std::ssize(handled), 1, "the number of calls of error handlers", place);
  check(handled.empty() || handled.front() == comm, "another communicator's error handler was called", place);
  handled.clear();
}

int class_of(int status) {
  int error_class = 0;
  MPI_Error_class(status, &error_class);
  return error_class;
}

}  // namespace scenario
