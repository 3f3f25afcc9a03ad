#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <utility>

#include "tests/preload/scenario.hpp"

namespace scenario {
namespace {

void sum_ones(int count, MPI_Comm comm = MPI_COMM_WORLD) {
  std::vector<int> values(count, 1);
  REQUIRE(MPI_Allreduce(MPI_IN_PLACE, values.data(), count, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS);
  REQUIRE(values == std::vector<int>(count, size(comm)));
}

void call_each_once(int count) {
  const int ranks = size();
  MPI_Barrier(MPI_COMM_WORLD);
  std::vector<int> one(count, rank());
  std::vector<int> all(one.size() * ranks);
  std::vector<int> received(all.size());
  MPI_Allgather(one.data(), count, MPI_INT, all.data(), count, MPI_INT, MPI_COMM_WORLD);
  REQUIRE(all.front() == 0 && all.back() == ranks - 1);
  MPI_Alltoall(all.data(), count, MPI_INT, received.data(), count, MPI_INT, MPI_COMM_WORLD);
  REQUIRE(received == std::vector<int>(all.size(), rank()));
  MPI_Reduce(one.data(), received.data(), count, MPI_INT, MPI_MAX, 0, MPI_COMM_WORLD);
  MPI_Bcast(received.data(), count, MPI_INT, 0, MPI_COMM_WORLD);
  REQUIRE(received[count - 1] == ranks - 1);
  sum_ones(count);
}

void each_once(const Words& /*words*/) {
  MPI_Init(nullptr, nullptr);
  call_each_once(2);
}

void each_once_threaded(const Words& /*words*/) {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
  REQUIRE(provided == MPI_THREAD_MULTIPLE);
  call_each_once(2);
}

// One broadcast of each number of bytes given.
void broadcasts(const Words& words) {
  MPI_Init(nullptr, nullptr);
  for (std::size_t word = 2; word < words.size(); ++word) {
    std::vector<char> data(std::stoul(words[word]), rank() == 0 ? 7 : 0);
    MPI_Bcast(data.data(), static_cast<int>(data.size()), MPI_CHAR, 0, MPI_COMM_WORLD);
    REQUIRE(data.back() == 7);
  }
}

int errors_handled = 0;
void count_error(MPI_Comm* /*comm*/, int* /*error*/, ...) { ++errors_handled; }

// Only the first rank errs, on a communicator that no collective has used yet.
void bad_arguments(const Words& /*words*/) {
  MPI_Init(nullptr, nullptr);
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Errhandler counter = MPI_ERRHANDLER_NULL;
  MPI_Datatype uncommitted = MPI_DATATYPE_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_create_errhandler(count_error, &counter);
  MPI_Comm_set_errhandler(comm, counter);
  MPI_Type_contiguous(2, MPI_INT, &uncommitted);
  std::array<float, 16> in{};
  std::array<float, 16> out{};
  const auto expect = [](int status, int expected_class) {
    int error_class = 0;
    MPI_Error_class(status, &error_class);
    REQUIRE(error_class == expected_class && std::exchange(errors_handled, 0) == 1);
  };
  expect(MPI_Bcast(in.data(), -1, MPI_INT, 0, comm), MPI_ERR_COUNT);
  expect(MPI_Bcast(in.data(), 1, MPI_INT, size(), comm), MPI_ERR_ROOT);
  expect(MPI_Bcast(in.data(), 1, MPI_DATATYPE_NULL, 0, comm), MPI_ERR_TYPE);
  expect(MPI_Bcast(in.data(), 1, uncommitted, 0, comm), MPI_ERR_TYPE);
  expect(MPI_Allreduce(in.data(), out.data(), 1, MPI_FLOAT, MPI_BAND, comm), MPI_ERR_OP);
  expect(MPI_Allreduce(in.data(), out.data(), 1, MPI_FLOAT, MPI_OP_NULL, comm), MPI_ERR_OP);
  expect(MPI_Alltoall(in.data(), -1, MPI_INT, out.data(), 1, MPI_INT, comm), MPI_ERR_COUNT);
  sum_ones(1, comm);
  std::vector<int> shorter_elsewhere(rank() == 0 ? 4 : 2);
  const int status = MPI_Bcast(shorter_elsewhere.data(), static_cast<int>(shorter_elsewhere.size()), MPI_INT, 0, comm);
  if (rank() != 0) expect(status, MPI_ERR_TRUNCATE);
  sum_ones(1, comm);
}

int callbacks_run = 0;

// Libraries clean up in attribute callbacks, with collectives. The ranks attach theirs at different moments.
void callbacks(const Words& /*words*/) {
  MPI_Init(nullptr, nullptr);
  int key = 0;
  const auto on_copy = [](MPI_Comm, int, void*, void*, void*, int*) -> int { std::_Exit(1); };
  const auto on_delete = [](MPI_Comm comm, int, void*, void*) {
    sum_ones(100, comm == MPI_COMM_SELF ? MPI_COMM_WORLD : comm);
    if (comm == MPI_COMM_SELF && rank() == 0) std::printf("%d callbacks\n", callbacks_run + 1);
    ++callbacks_run;
    return MPI_SUCCESS;
  };
  MPI_Comm_create_keyval(on_copy, on_delete, &key, nullptr);
  for (int round = 0; round < 10; ++round) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, round % 2 * (rank() % 2), 0, &comm);
    if (rank() == 0) MPI_Comm_set_attr(comm, key, nullptr);
    sum_ones(100, comm);
    if (rank() != 0) MPI_Comm_set_attr(comm, key, nullptr);
    MPI_Comm_free(&comm);
  }
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
}

// The rank that must answer the send is always the last to reach the allreduce, so it never waits there.
void termination_loop(const Words& /*words*/) {
  MPI_Init(nullptr, nullptr);
  int message = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank() == 1) MPI_Irecv(&message, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank() == 0) MPI_Issend(&message, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
  for (int round = 0, done = 0; done == 0; ++round) {
    REQUIRE(round < 20);
    done = 1;
    if (rank() == 0) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (rank() == 1) ::usleep(50'000);
    MPI_Allreduce(MPI_IN_PLACE, &done, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

void collectives_while_copying(const Words& /*words*/) {
  MPI_Init(nullptr, nullptr);
  const auto on_copy = [](MPI_Comm comm, int, void*, void*, void*, int* keep) {
    sum_ones(1, comm);
    ++callbacks_run;
    *keep = 0;
    return MPI_SUCCESS;
  };
  for (int attributes = 1; attributes <= 40; ++attributes) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &comm);
    for (int index = 0, key = 0; index < attributes; ++index) {
      MPI_Comm_create_keyval(on_copy, MPI_COMM_NULL_DELETE_FN, &key, nullptr);
      MPI_Comm_set_attr(comm, key, nullptr);
    }
    MPI_Comm_dup(comm, &copy);
    REQUIRE(std::exchange(callbacks_run, 0) == attributes);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&comm);
  }
}

// As under a garbage collector, the ranks free their communicators at different moments.
void frees_out_of_step(const Words& /*words*/) {
  MPI_Init(nullptr, nullptr);
  std::array<MPI_Comm, 12> comms{};
  for (MPI_Comm& comm : comms) {
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    sum_ones(250'000, comm);
    if (rank() == 0) MPI_Comm_free(&comm);
  }
  for (MPI_Comm& comm : comms) {
    if (rank() != 0) MPI_Comm_free(&comm);
  }
}

// MPI-IO calls collectives of its own, and a forked child exits without disturbing the job.
void files_and_forks(const Words& words) {
  MPI_Init(nullptr, nullptr);
  const pid_t child = ::fork();
  if (child == 0) std::exit(0);
  int status = -1;
  REQUIRE(::waitpid(child, &status, 0) == child && status == 0);
  MPI_File file = MPI_FILE_NULL;
  MPI_File_open(MPI_COMM_WORLD, words[2].c_str(), MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  const char own = static_cast<char>('a' + rank());
  MPI_File_write_at_all(file, rank(), &own, 1, MPI_CHAR, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  call_each_once(1000);
}

MPI_Op doomed_op = MPI_OP_NULL;
MPI_Datatype doomed_type = MPI_DATATYPE_NULL;

void freed_during_call(const Words& /*words*/) {
  MPI_Init(nullptr, nullptr);
  const auto add_and_free = [](void* input, void* sums, int* count, MPI_Datatype* type) {  // NOLINT(*-const-parameter)
    if (doomed_op != MPI_OP_NULL) MPI_Op_free(&doomed_op);
    if (doomed_type != MPI_DATATYPE_NULL) MPI_Type_free(&doomed_type);
    int bytes = 0;
    MPI_Type_size(*type, &bytes);
    REQUIRE(bytes == 2 * sizeof(int));
    for (int index = 0; index < 2 * *count; ++index) static_cast<int*>(sums)[index] += static_cast<int*>(input)[index];
  };
  MPI_Op_create(add_and_free, 1, &doomed_op);
  MPI_Type_contiguous(2, MPI_INT, &doomed_type);
  MPI_Type_commit(&doomed_type);
  std::vector<int> values(1'000'000, 1);
  MPI_Allreduce(MPI_IN_PLACE, values.data(), 500'000, doomed_type, doomed_op, MPI_COMM_WORLD);
  REQUIRE(doomed_op == MPI_OP_NULL && values == std::vector<int>(values.size(), size()));
}

// As a container's default profile does.
void forbid_cross_memory() {
  std::array<sock_filter, 4> rules{{{BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
                                    {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, SYS_process_vm_readv},
                                    {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | EPERM},
                                    {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW}}};
  const sock_fprog filter{rules.size(), rules.data()};
  REQUIRE(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

void without_cross_memory(const Words& /*words*/) {
  if (launched_as("1")) forbid_cross_memory();
  MPI_Init(nullptr, nullptr);
  call_each_once(100'000);
}

void loses_cross_memory_in_a_loop(const Words& /*words*/) {
  MPI_Init(nullptr, nullptr);
  for (int pass = 0; pass < 7; ++pass) {
    if (pass == 4 && rank() == 1) forbid_cross_memory();
    call_each_once(100'000);
  }
}

void with_small_files(const Words& /*words*/) {
  const rlimit limit{64 << 20, 64 << 20};
  if (launched_as("1")) REQUIRE(::setrlimit(RLIMIT_FSIZE, &limit) == 0);
  MPI_Init(nullptr, nullptr);
  call_each_once(1000);
}

// Prints what the process maps, and dies while the others are in a collective.
void killed(const Words& /*words*/) {
  MPI_Init(nullptr, nullptr);
  sum_ones(100'000);
  if (rank() == 1) {
    std::FILE* const maps = std::fopen("/proc/self/maps", "r");
    for (std::array<char, 4096> line{}; std::fgets(line.data(), line.size(), maps) != nullptr;)
      std::fputs(line.data(), stdout);
    std::fflush(stdout);
    std::raise(SIGKILL);
  }
  sum_ones(100'000);
}

// The child job runs without trimtab.
void spawns(const Words& words) {
  MPI_Init(nullptr, nullptr);
  MPI_Comm inter = MPI_COMM_NULL;
  MPI_Comm both = MPI_COMM_NULL;
  MPI_Comm_get_parent(&inter);
  const bool is_child = inter != MPI_COMM_NULL;
  Words child{"-u", "LD_PRELOAD", words[0], words[1]};
  std::array<char*, 5> arguments{child[0].data(), child[1].data(), child[2].data(), child[3].data(), nullptr};
  if (!is_child)
    MPI_Comm_spawn("env", arguments.data(), 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter, MPI_ERRCODES_IGNORE);
  MPI_Intercomm_merge(inter, is_child ? 1 : 0, &both);
  sum_ones(1000, both);
  MPI_Barrier(inter);
  MPI_Comm_free(&both);
  MPI_Comm_disconnect(&inter);
}

}  // namespace
}  // namespace scenario

int main(int argc, char** argv) {
  using namespace scenario;
  return run({{"each_once", each_once},
              {"each_once_threaded", each_once_threaded},
              {"broadcasts", broadcasts},
              {"bad_arguments", bad_arguments},
              {"callbacks", callbacks},
              {"frees_out_of_step", frees_out_of_step},
              {"termination_loop", termination_loop},
              {"collectives_while_copying", collectives_while_copying},
              {"files_and_forks", files_and_forks},
              {"freed_during_call", freed_during_call},
              {"without_cross_memory", without_cross_memory},
              {"loses_cross_memory_in_a_loop", loses_cross_memory_in_a_loop},
              {"with_small_files", with_small_files},
              {"killed", killed},
              {"spawns", spawns}},
             argc, argv);
}
