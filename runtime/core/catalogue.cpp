#include "core/catalogue.hpp"

#include "core/error.hpp"
#include "core/text.hpp"

namespace trimtab {

Choice standard_choice(Catalogue catalogue, std::size_t algorithm) {
  Choice choice{.algorithm = algorithm};
  for (const ParameterInfo& parameter : catalogue[algorithm].parameters) {
    choice.parameters.*parameter.field = parameter.standard;
  }
  return choice;
}

std::string format_choice(Catalogue catalogue, const Choice& choice) {
  const AlgorithmInfo& algorithm = catalogue[choice.algorithm];
  std::string text{algorithm.name};
  for (const ParameterInfo& parameter : algorithm.parameters) {
    text += fmt::format(":{}={}", parameter.name, format_bytes(choice.parameters.*parameter.field));
  }
  return text;
}

Choice parse_choice(Catalogue catalogue, Operation op, std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ':');
  Choice choice = standard_choice(catalogue, find_algorithm(catalogue, op, parts.empty() ? "" : parts.front()));
  for (const std::string_view setting : std::span{parts}.subspan(1)) {
    const std::size_t equals = setting.find('=');
    if (equals == std::string_view::npos) {
      throw Error{Fault::bad_input, "\"{}\" has no value; write ALGORITHM:PARAMETER=VALUE", setting};
    }
    set_parameter(catalogue, choice, setting.substr(0, equals), parse_bytes(setting.substr(equals + 1)));
  }
  return choice;
}

std::size_t find_algorithm(Catalogue catalogue, Operation op, std::string_view algorithm_name) {
  std::vector<std::string_view> names;
  std::vector<std::size_t> indices;
  for (std::size_t index = 0; index < catalogue.size(); ++index) {
    if (catalogue[index].op != op) continue;
    names.push_back(catalogue[index].name);
    indices.push_back(index);
  }
  return indices[find_name(algorithm_name, names, fmt::format("{} algorithm", name(op)))];
}

void set_parameter(Catalogue catalogue, Choice& choice, std::string_view parameter_name, std::size_t value) {
  const AlgorithmInfo& algorithm = catalogue[choice.algorithm];
  std::vector<std::string_view> names;
  names.reserve(algorithm.parameters.size());
  for (const ParameterInfo& parameter : algorithm.parameters) names.push_back(parameter.name);
  const ParameterInfo& parameter =
      algorithm.parameters[find_name(parameter_name, names, fmt::format("{} parameter", algorithm.name))];
  if (value < parameter.min || value > parameter.max) {
    throw Error{Fault::bad_input,    "{} is {}; use a value from {} to {}", parameter.name,
                format_bytes(value), format_bytes(parameter.min),           format_bytes(parameter.max)};
  }
  choice.parameters.*parameter.field = value;
}

}  // namespace trimtab
