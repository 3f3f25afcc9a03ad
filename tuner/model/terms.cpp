#include "tuner/model/terms.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

namespace trimtab {
namespace {

struct Labour {
  double steps = 0;
  double bytes = 0;
  double other_bytes = 0;  // with a cost of their own, such as those within a node
};

// In the letters of the documentation.
struct Dimensions {
  Operation op;
  double p;
  double n;
  double radix;
  double chunk_bytes;  // 0 if the algorithm has no chunks

  [[nodiscard]] bool has_blocks() const { return splits_input(op) || splits_output(op); }
  [[nodiscard]] double volume() const { return has_blocks() ? p * n : n; }
  [[nodiscard]] double chunks(double bytes) const {
    return chunk_bytes > 0 ? std::max(1.0, std::ceil(bytes / chunk_bytes)) : 1;
  }
  [[nodiscard]] double levels(double width) const {
    return width < 2 ? p - 1 : std::max(1.0, std::ceil(std::log(p) / std::log(width) - 1e-9));
  }
};

std::optional<Labour> labour_on_a_node(std::string_view name, const Dimensions& call) {
  const auto [op, p, n, k, chunk_bytes] = call;
  if (name == "inline") return Labour{1, starts_at_root(op) ? call.volume() : p * n};
  if (name == "flat") return Labour{2 * call.chunks(call.volume()), p * call.volume()};
  if (name == "tree") return Labour{2 * call.levels(k) * call.chunks(n), (k - 1) * call.levels(k) * n};
  if (name == "direct") return Labour{call.chunks(n), (p + 1) * n};
  if (name == "slices") return Labour{call.chunks(n) + 1, 3 * n};
  if (name == "chain") return Labour{call.chunks(n) + p, 2 * n};
  if (name == "eager" && starts_at_root(op)) return Labour{call.chunks(call.volume()), call.volume()};
  if (name == "eager") return Labour{call.chunks(n) * p, p * n};
  if (name == "chunks" && allgathers(op)) return Labour{call.chunks(n), (p + 1) * n};
  if (name == "chunks") return Labour{call.chunks(p * n), 2 * p * n};
  if (name.starts_with("cma") && call.has_blocks() && !has_root(op)) return Labour{2, (reduces(op) ? 2 : 1) * p * n};
  if (name == "cma") return Labour{2, reduces(op) ? 3 * n : n};
  if (name.starts_with("ipc")) return Labour{3, call.volume()};
  return {};
}

std::optional<Labour> labour_over_messages(std::string_view name, const Dimensions& call, double depth) {
  const auto [op, p, n, k, chunk_bytes] = call;
  const double all_but_own = call.has_blocks() ? (p - 1) * n : 2 * n * (p - 1) / p;
  const double halvings = call.levels(2);
  if (name == "doubling" || name == "knomial") {
    return Labour{call.levels(k), call.has_blocks() ? all_but_own : (k - 1) * call.levels(k) * n};
  }
  if (name == "ring") return Labour{(call.has_blocks() ? 1 : 2) * (p - 1), all_but_own};
  if (name == "rabenseifner") return Labour{(call.has_blocks() ? 1 : 2) * halvings, all_but_own};
  if (name == "pipelined") {
    return Labour{call.chunks(n) + call.levels(k), k * (n + (call.levels(k) - 1) * n / call.chunks(n))};
  }
  if (name == "scatter_allgather") return Labour{halvings + p - 1, all_but_own};
  if (name == "bruck") return Labour{halvings, transposes(op) ? halvings * p * n / 2 : all_but_own};
  if (name == "pairwise") return Labour{p - 1, all_but_own};
  if (name == "windowed") return Labour{std::max(1.0, (p - 1) / depth), all_but_own};
  return {};
}

// The table chooses each phase's algorithm, so a phase counts as a logarithmic one. Sockets and caches count as two
// parts of a node.
std::optional<Labour> labour_in_phases(std::string_view name, const Dimensions& call, double nodes) {
  if (name != "leader" && name != "rails" && name != "aggregated") return {};
  const double parts = std::max(2.0, nodes);
  const double q = std::max(1.0, call.p / parts);
  const double within = 2 * std::log2(2 * q);
  if (name == "aggregated") return Labour{within + parts - 1, q * (parts - 1) * call.n, q * call.volume()};
  // The contention term multiplies by q again, which gives a leader's block.
  const double between = call.has_blocks() ? (parts - 1) * call.n : std::log2(2 * parts) * call.n / q;
  return Labour{within + std::log2(parts) + call.chunks(call.n), between, call.volume()};
}

}  // namespace

CostTerms cost_terms(const AlgorithmInfo& algorithm, const Parameters& parameters, const Seating& seating,
                     std::size_t bytes) {
  const Dimensions call{algorithm.op, static_cast<double>(std::max(2, seating.ranks())), static_cast<double>(bytes),
                        static_cast<double>(parameters.radix), static_cast<double>(parameters.chunk_bytes)};
  std::optional<Labour> known = labour_on_a_node(algorithm.name, call);
  if (!known) known = labour_over_messages(algorithm.name, call, std::max(1.0, static_cast<double>(parameters.depth)));
  if (!known) known = labour_in_phases(algorithm.name, call, seating.nodes);
  // A library may move the data once, or once in each step.
  const auto [steps, moved, other] =
      known.value_or(Labour{call.levels(2), call.volume(), call.levels(2) * call.volume()});
  const double sharers = seating.ranks_per_node;
  return {1, steps, steps * sharers, moved, moved * sharers, other};
}

}  // namespace trimtab
