#include "api/world.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <random>
#include <set>
#include <utility>

#include "api/consensus.hpp"
#include "memory/host_copy.hpp"
#include "topology/machine.hpp"

namespace trimtab {
namespace {

MPI_Comm split_into_nodes(std::size_t virtual_nodes) {
  MPI_Comm machine = MPI_COMM_NULL;
  check_mpi(PMPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine));
  MPI_Comm node = machine;
  if (const long long parts = least(machine, static_cast<long long>(virtual_nodes)); parts > 1) {
    check_mpi(PMPI_Comm_split(machine, static_cast<int>(parts * rank_in(machine) / size_of(machine)), 0, &node));
    open_mpi().comm_free(&machine);
  }
  PMPI_Comm_set_errhandler(node, MPI_ERRORS_RETURN);
  return node;
}

// Tells machines apart where host names do not: containers, and test nodes, have their own.
std::size_t kernel_identity() {
  std::string name;
  if (!std::getline(std::ifstream{"/proc/sys/kernel/random/boot_id"}, name)) name = describe_machine()["host"];
  return std::hash<std::string>{}(name);
}

bool does_any_kernel_run_several_nodes(std::span<const std::size_t> kernels, std::span<const int> node_of) {
  std::set<std::size_t> seen;
  for (int rank = 0; rank < std::ssize(kernels); ++rank) {
    if (node_of[rank] == rank && !seen.insert(kernels[rank]).second) return true;
  }
  return false;
}

// Among all ranks under this kernel, which may count as several nodes.
bool has_more_ranks_than_cores(MPI_Comm node, std::span<const int> node_of) {
  const std::size_t own = kernel_identity();
  const std::vector<std::size_t> kernels = gather_from_all(MPI_COMM_WORLD, own);
  const auto first = static_cast<int>(std::ranges::find(kernels, own) - kernels.begin());
  MPI_Comm machine = node;
  if (does_any_kernel_run_several_nodes(kernels, node_of))
    check_mpi(PMPI_Comm_split(MPI_COMM_WORLD, first, 0, &machine));
  cpu_set_t cores{};
  ::sched_getaffinity(0, sizeof cores, &cores);
  check_mpi(open_mpi().allreduce(MPI_IN_PLACE, &cores, sizeof cores, MPI_BYTE, MPI_BOR, machine));
  if (machine != node) open_mpi().comm_free(&machine);
  return std::ranges::count(kernels, own) > CPU_COUNT(&cores);
}

void pause_core() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

World::World(const Settings& settings, bool sees_gpu)
    : node_comm_{split_into_nodes(settings.virtual_nodes)},
      rank_{rank_in(MPI_COMM_WORLD)},
      node_rank_{rank_in(node_comm_)},
      node_of_{gather_from_all(MPI_COMM_WORLD, first_ranks(node_comm_, rank_))},
      gpu_job_{holds_for_any(node_comm_, sees_gpu)},
      any_gpu_{holds_for_any(MPI_COMM_WORLD, sees_gpu)},
      oversubscribed_{has_more_ranks_than_cores(node_comm_, node_of_)} {
  const std::size_t region_bytes = least_region_bytes(settings.shared_memory ? settings.shared_bytes : 0);
  std::string complaint;
  if (region_bytes > 0) complaint = share_memory(segment_, region_bytes, "that node's collectives go through Open MPI");
  if (segment_ && holds_for_all(node_comm_, settings.cross_memory)) {
    complaint = reach_peers();
    if (!holds_for_all(node_comm_, complaint.empty())) process_memory_.reset();
  }
  anyone_complains(MPI_COMM_WORLD, complaint);
  complaint.clear();
  if (segment_ && gpu_job_) {
    const std::size_t staging_bytes = least_region_bytes(settings.staging_bytes);
    complaint = share_memory(staging_segment_, staging_bytes, "that node's messages are staged through Open MPI");
    if (staging_segment_) staging_.emplace(staging_segment_->data(), staging_bytes, node_rank_);
  }
  if (any_gpu_) anyone_complains(MPI_COMM_WORLD, complaint);
  if (!segment_) return;
  int threading = MPI_THREAD_SINGLE;
  PMPI_Query_thread(&threading);
  node_.emplace(Node::Setup{segment_->data(), region_bytes, node_rank_, process_memory_ ? &*process_memory_ : nullptr,
                            threading == MPI_THREAD_MULTIPLE});
}

World::~World() { open_mpi().comm_free(&node_comm_); }

std::size_t World::least_region_bytes(std::size_t wanted) const {
  return round_down(static_cast<std::size_t>(least(node_comm_, static_cast<long long>(wanted))), 64 * kibibyte);
}

std::string World::share_memory(std::optional<Regions>& segment, std::size_t region_bytes,
                                std::string_view consequence) {
  std::string complaint;
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      complaint = fmt::format("{}; {}", error.what(), consequence);
    }
  };
  attempt([&] { segment.emplace(region_bytes); });
  const auto addresses = gather_from_all(node_comm_, segment ? segment->own()->address() : Segment::Address{});
  if (std::ranges::any_of(addresses, [](const Segment::Address& address) { return address.bytes == 0; })) {
    segment.reset();
    return complaint;
  }
  attempt([&] { segment->join(addresses, node_rank_); });
  if (!holds_for_all(node_comm_, complaint.empty())) segment.reset();
  return complaint;
}

std::vector<std::shared_ptr<Segment>> World::own_regions() const {
  return {segment_ ? segment_->own() : nullptr, staging_segment_ ? staging_segment_->own() : nullptr};
}

// Reads a random word from every peer, which also proves that its process number means the same here.
std::string World::reach_peers() {
  struct Probe {
    pid_t process;
    const std::byte* address;
    unsigned word;
  };
  const unsigned word = std::random_device{}();
  const auto probes = gather_from_all(node_comm_, Probe{::getpid(), reinterpret_cast<const std::byte*>(&word), word});
  std::vector<pid_t> processes(probes.size());
  std::ranges::transform(probes, processes.begin(), &Probe::process);
  process_memory_.emplace(std::move(processes));
  std::string complaint;
  for (int peer = 0; peer < size_of(node_comm_) && complaint.empty(); ++peer) {
    unsigned seen = 0;
    const bool allowed =
        process_memory_->read(peer, reinterpret_cast<std::byte*>(&seen), probes[peer].address, sizeof seen);
    if (allowed && seen == probes[peer].word) continue;
    complaint = fmt::format(
        "cross-memory attach is refused ({}), so large messages are copied through shared memory; allow ptrace between "
        "the ranks, or set TRIMTAB_CROSS_MEMORY=0",
        allowed ? "the ranks do not share a process namespace" : errno_text());
  }
  check_mpi(open_mpi().barrier(node_comm_));  // `word` must outlive the peers' reads
  return complaint;
}

void World::drive_open_mpi() const {
  int found = 0;
  open_mpi().iprobe(MPI_ANY_SOURCE, 0, node_comm_, &found, MPI_STATUS_IGNORE);
  if (other_work_) other_work_();
}

// Programs count on their collectives to move their other messages, even on a rank that never has to wait in one.
// It is due every so many calls, and at each tick of the coarse clock, which costs a quarter of the exact one.
void World::drive_open_mpi_if_due() const {
  constexpr unsigned calls_per_drive = 128;
  [[gnu::tls_model("initial-exec")]] thread_local constinit long last_tick = 0;
  [[gnu::tls_model("initial-exec")]] thread_local constinit unsigned calls = 0;
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  if (std::exchange(last_tick, now.tv_nsec) != now.tv_nsec || ++calls % calls_per_drive == 0) drive_open_mpi();
}

void World::complete(Task task) const {
  // A short wait touches nothing but its flag. A long one may be for a peer that needs Open MPI to move a message of
  // this rank's, or that needs this core although the affinity masks did not say so.
  const unsigned polls_per_progress = oversubscribed_ ? 4 : 128;
  const unsigned polls_before_yielding = oversubscribed_ ? 0 : 4096;
  bool has_waited = false;
  for (std::uint64_t idle_polls = 0; !task.done();) {
    if (task.step()) {
      idle_polls = 0;
      continue;
    }
    if (!std::exchange(has_waited, true)) drive_open_mpi_if_due();
    if (++idle_polls % polls_per_progress == 0) drive_open_mpi();
    if (idle_polls > polls_before_yielding) {
      ::sched_yield();
    } else if (idle_polls > polls_per_progress) {
      pause_core();
    }
  }
  if (!has_waited) drive_open_mpi_if_due();
  task.get();
}

}  // namespace trimtab
