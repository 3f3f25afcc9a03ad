// The formats that are lines of text: a table for people, OSU's, and CSV.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <tuple>

#include "bench/harness/statistics.hpp"
#include "bench/results/results.hpp"
#include "core/text.hpp"

namespace trimtab {
namespace {

using Rows = std::vector<const Row*>;

// In the order in which their first rows appear.
template <typename KeyOf>
std::vector<Rows> group_rows(const Rows& rows, KeyOf key_of) {
  std::map<std::invoke_result_t<KeyOf, const Row&>, std::size_t> places;
  std::vector<Rows> groups;
  for (const Row* row : rows) {
    const auto [place, is_new] = places.try_emplace(key_of(*row), groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(row);
  }
  return groups;
}

std::vector<Rows> blocks_of(const Results& results) {
  Rows rows;
  for (const Row& row : results.rows) rows.push_back(&row);
  return group_rows(rows, [](const Row& row) {
    return std::tuple{row.problem.op, row.problem.memory, row.problem.shape, row.reuse};
  });
}

std::string block_title(const Rows& block) {
  const Row& row = **std::ranges::max_element(block, {}, [](const Row* each) { return each->problem.ranks_per_gpu; });
  const Problem& problem = row.problem;
  std::string title =
      fmt::format("{}, {} memory, {} ranks", name(problem.op), name(problem.memory), problem.shape.ranks);
  if (problem.ranks_per_gpu > 0) {
    title += fmt::format(" ({} per GPU{})", problem.ranks_per_gpu, problem.mps ? ", under MPS" : "");
  }
  return fmt::format("{}, {} buffers", title, name(row.reuse));
}

bool is_timed(const Row* row) { return row->timing.status == Status::timed; }
double median_us(const Row* row) { return estimate(row->timing.samples_us).median; }

std::string table_lines_of_size(Rows rows) {
  std::erase_if(rows, [](const Row* row) { return !is_timed(row); });
  std::ranges::stable_sort(rows, {}, median_us);
  const auto plain = std::ranges::find(rows, open_mpi_candidate, [](const Row* row) { return row->timing.candidate; });
  std::string lines;
  for (const Row* row : rows) {
    const Timing& timing = row->timing;
    const Estimate time = estimate(timing.samples_us);
    const bool selects = !timing.ran.empty() && timing.ran != timing.candidate;
    lines +=
        fmt::format("{:>8} {:>12.2f} {:>23} {:>8} {:>8}  {}{}\n", lines.empty() ? format_bytes(row->problem.bytes) : "",
                    time.median, fmt::format("{:.2f} to {:.2f}", time.low, time.high), timing.samples_us.size(),
                    plain == rows.end() ? "" : fmt::format("{:.2f}x", median_us(*plain) / time.median),
                    timing.candidate, selects ? fmt::format(" ({})", timing.ran) : "");
  }
  return lines;
}

// One line for all the sizes at which a candidate has no time for the same reason.
std::string untimed_lines(Rows rows, std::string_view prefix) {
  std::erase_if(rows, is_timed);
  std::string lines;
  for (const Rows& alike :
       group_rows(rows, [](const Row& row) { return std::pair{row.timing.candidate, row.timing.reason}; })) {
    const Timing& timing = alike.front()->timing;
    std::string sizes = format_bytes(alike.front()->problem.bytes);
    if (alike.size() > 1) sizes += " to " + format_bytes(alike.back()->problem.bytes);
    lines +=
        fmt::format("{}{}: {} at {} bytes: {}\n", prefix, timing.status == Status::wrong ? "WRONG RESULT" : "skipped",
                    timing.candidate, sizes, timing.reason);
  }
  return lines;
}

std::string csv_field(std::string_view text) {
  if (text.find_first_of(",\"\r\n") == std::string_view::npos) return std::string{text};
  std::string field = "\"";
  for (const char letter : text) field.append(letter == '"' ? 2 : 1, letter);
  return field + '"';
}

}  // namespace

std::string_view name(Status status) {
  constexpr std::array<std::string_view, 3> names{"timed", "skipped", "wrong"};
  return names.at(static_cast<std::size_t>(status));
}

std::string results_as_table(const Results& results) {
  std::vector<std::string> blocks;
  for (const Rows& block : blocks_of(results)) {
    std::string text = fmt::format("{}\n{:>8} {:>12} {:>23} {:>8} {:>8}  {}\n", block_title(block), "bytes",
                                   "median us", "95% interval", "samples", "gain", "candidate");
    for (const Rows& rows : group_rows(block, [](const Row& row) { return row.problem.bytes; })) {
      text += table_lines_of_size(rows);
    }
    blocks.push_back(text + untimed_lines(block, "  "));
  }
  return fmt::format("{}", fmt::join(blocks, "\n"));
}

std::string results_as_osu(const Results& results) {
  std::string text;
  for (const Rows& block : blocks_of(results)) {
    const Operation op = block.front()->problem.op;
    const bool sized = op != Operation::barrier;
    for (const Rows& rows : group_rows(block, [](const Row& row) { return row.timing.candidate; })) {
      text += fmt::format("\n# trimtab MPI Latency Test: {}, {}\n", block_title(block), rows.front()->timing.candidate);
      if (sized) text += fmt::format("# Datatype: {}.\n", reduces(op) ? "MPI_FLOAT" : "MPI_BYTE");
      text += untimed_lines(rows, "# ");
      text += sized ? fmt::format("{:<10}{:>20}\n", "# Size", "Avg Latency(us)") : "# Avg Latency(us)\n";
      for (const Row* row : rows) {
        if (!is_timed(row)) continue;
        if (sized) text += fmt::format("{:<10}", row->problem.bytes);
        text += fmt::format("{:>20.2f}\n", row->timing.rank_mean_us);
      }
    }
  }
  return text;
}

std::string results_as_csv(const Results& results) {
  std::string text =
      "operation,memory,ranks,nodes,ranks_per_gpu,mps,bytes,buffers,candidate,ran,status,"
      "median_us,low_us,high_us,rank_mean_us,samples,calls,reason\n";
  for (const auto& [problem, reuse, timing] : results.rows) {
    const Estimate time = estimate(timing.samples_us);
    const std::string times = timing.status == Status::timed ? fmt::format("{:.3f},{:.3f},{:.3f},{:.3f}", time.median,
                                                                           time.low, time.high, timing.rank_mean_us)
                                                             : ",,,";
    text += fmt::format("{},{},{},{},{},{},{},{},{},{},{},{},{},{},{}\n", name(problem.op), name(problem.memory),
                        problem.shape.ranks, problem.shape.nodes, problem.ranks_per_gpu, problem.mps, problem.bytes,
                        name(reuse), csv_field(timing.candidate), csv_field(timing.ran), name(timing.status), times,
                        timing.samples_us.size(), timing.calls, csv_field(timing.reason));
  }
  return text;
}

}  // namespace trimtab
