#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <memory>

#include "cli/command.hpp"
#include "coll/registry.hpp"
#include "core/text.hpp"
#include "table/document.hpp"

namespace trimtab {
namespace {

struct AlgorithmsOptions {
  std::vector<std::string> ops;
  std::string format = "table";
};

// Indices into the catalogue, grouped by operation.
std::vector<std::size_t> algorithms_to_list(const std::vector<std::string>& op_names) {
  std::vector<Operation> wanted;
  wanted.reserve(op_names.size());
  for (const std::string& op : op_names) wanted.push_back(parse_option("--op", op, parse_operation));
  std::vector<std::size_t> indices;
  for (const Operation op : all_operations) {
    if (!wanted.empty() && std::ranges::find(wanted, op) == wanted.end()) continue;
    for (std::size_t index = 0; index < catalogue().size(); ++index) {
      if (catalogue()[index].op == op) indices.push_back(index);
    }
  }
  return indices;
}

void print_algorithms_as_text(const std::vector<std::size_t>& indices) {
  const Catalogue algorithms = catalogue();
  std::size_t width = 0;
  for (const std::size_t index : indices) width = std::max(width, algorithms[index].name.size());
  const auto print_line = [&](std::string_view label, std::string_view text) {
    fmt::print("  {:<{}}  {}\n", label, width, text);
  };
  std::optional<Operation> heading;
  for (const std::size_t index : indices) {
    const AlgorithmInfo& algorithm = algorithms[index];
    if (heading != algorithm.op) fmt::print("{}{}\n", heading ? "\n" : "", name(algorithm.op));
    heading = algorithm.op;
    print_line(algorithm.name, algorithm.summary);
    if (!preconditions(index).empty()) print_line("", fmt::format("  needs: {}", preconditions(index)));
    for (const ParameterInfo& parameter : algorithm.parameters) {
      print_line("", fmt::format("  {}={} ({} to {}): {}", parameter.name, format_bytes(parameter.standard),
                                 format_bytes(parameter.min), format_bytes(parameter.max), parameter.summary));
    }
  }
}

std::string algorithm_json(std::size_t index) {
  const Catalogue algorithms = catalogue();
  const AlgorithmInfo& algorithm = algorithms[index];
  std::vector<std::string> parameters;
  parameters.reserve(algorithm.parameters.size());
  for (const ParameterInfo& parameter : algorithm.parameters) {
    parameters.push_back(
        fmt::format(R"({{"name": {}, "default": {}, "min": {}, "max": {}, "sweep": [{}], "summary": {}}})",
                    json_string(parameter.name), parameter.standard, parameter.min, parameter.max,
                    fmt::join(parameter.sweep, ", "), json_string(parameter.summary)));
  }
  return fmt::format(R"({{"op": {}, "name": {}, "summary": {}, "preconditions": {}, "parameters": [{}]}})",
                     json_string(name(algorithm.op)), json_string(algorithm.name), json_string(algorithm.summary),
                     json_string(preconditions(index)), fmt::join(parameters, ", "));
}

void print_algorithms_as_json(const std::vector<std::size_t>& indices) {
  std::vector<std::string> lines(indices.size());
  std::ranges::transform(indices, lines.begin(), algorithm_json);
  fmt::print("{{\"format\": \"trimtab-algorithms\", \"version\": 1, \"algorithms\": [\n  {}\n]}}\n",
             fmt::join(lines, ",\n  "));
}

int list_algorithms(const AlgorithmsOptions& options) {
  constexpr std::array<std::string_view, 2> formats{"table", "json"};
  constexpr std::array printers{print_algorithms_as_text, print_algorithms_as_json};
  printers.at(find_name(options.format, formats, "--format"))(algorithms_to_list(options.ops));
  return exit_success;
}

}  // namespace

Command algorithms_command() {
  const auto options = std::make_shared<AlgorithmsOptions>();
  return {.name = "algorithms",
          .summary = "List the algorithms with their parameters and preconditions",
          .examples = {"trimtab algorithms --op allreduce", "trimtab algorithms --format json"},
          .options = {{"--op,--ops", "OP,..", &options->ops, "List only these operations"},
                      {"--format", "FORMAT", &options->format, "table or json"}},
          .run = [options] { return list_algorithms(*options); }};
}

}  // namespace trimtab
