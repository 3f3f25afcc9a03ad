// What the benchmark and the tuner ask of a running MPI job, and what it answers. Nothing here needs MPI.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/problem.hpp"
#include "table/table.hpp"

namespace trimtab {

// A candidate is named by format_choice's text, or by one of these.
inline constexpr std::string_view open_mpi_candidate = "openmpi";  // without trimtab; GPU memory is staged by hand
inline constexpr std::string_view default_candidate = "default";   // trimtab with no table
inline constexpr std::string_view table_candidate = "table";       // trimtab with the job's table

struct Cell {
  Operation op = Operation::barrier;
  MemoryKind memory = MemoryKind::host;
  std::size_t bytes = 0;  // as in Problem

  auto operator<=>(const Cell&) const = default;
};

constexpr std::size_t send_bytes(const Cell& cell, int ranks) {
  return cell.bytes * static_cast<std::size_t>(cell.op == Operation::alltoall ? ranks : 1);
}
constexpr std::size_t receive_bytes(const Cell& cell, int ranks) {
  return cell.op == Operation::allgather ? cell.bytes * static_cast<std::size_t>(ranks) : send_bytes(cell, ranks);
}

enum class Reuse : std::uint8_t {
  rewritten,  // before each call, untimed, the send buffer is written again and the ranks are aligned
  unchanged,  // calls follow each other at once
};

constexpr std::string_view name(Reuse reuse) { return reuse == Reuse::rewritten ? "rewritten" : "unchanged"; }

// When sampling stops.
struct Effort {
  double seconds = 0;   // for all candidates together
  int min_samples = 3;  // taken even if that exceeds `seconds`
  int max_samples = 40;
  double precision = 0.02;  // enough once every interval lies this close to its median
  bool drop_losers = false;
};

struct Query {
  Cell cell;
  std::vector<std::string> candidates;
  Reuse reuse = Reuse::rewritten;
  Effort effort;
  int checks = 1;  // per candidate; not repeated while consecutive queries name the same cell
};

enum class Status : std::uint8_t { timed, skipped, wrong };

struct Timing {
  std::string candidate;
  Status status = Status::timed;
  std::string reason;              // why it has no time
  std::string ran;                 // the choice that served it; empty for plain Open MPI
  std::vector<double> samples_us;  // each the slowest rank's time per call, over one batch of calls
  double rank_mean_us = 0;         // the median over batches of the mean over ranks
  std::size_t calls = 0;

  bool operator==(const Timing&) const = default;
};

struct Reply {
  std::vector<Timing> timings;  // in the query's order
  int ranks_per_gpu = 0;        // these two as the runtime saw them
  bool mps = false;
  double handling_seconds = 0;  // to fill and verify the buffers for one check; 0 if none was made
};

struct Setup {
  int ranks = 1;
  bool gpu = false;
  std::string table;  // format_table's text, or empty
};

// A running job. Destroying it ends the job.
class Session {
 public:
  virtual ~Session() = default;

  // The machine and libraries as the ranks see them.
  [[nodiscard]] virtual Provenance provenance() const = 0;
  virtual Reply measure(const Query& query) = 0;
};

// Throws Fault::cannot_run if the job asks for a GPU and finds none.
using StartSession = std::function<std::unique_ptr<Session>(const Setup&)>;

}  // namespace trimtab
