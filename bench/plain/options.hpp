// The command line of the plain timing program.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace plain {

using Words = std::vector<std::string>;

inline constexpr const char* usage = R"(Usage: plain-collectives [OPTION..]
Times MPI's collectives on floats. Prints "OPERATION FORM BYTES MICROSECONDS", and "wrong" after a wrong result.
  --ops NAME,..          the operations (all)
  --skip NAME[:FORM],..  operations to leave out, in every form or in one
  --forms FORM,..        blocking, nonblocking, and on host or device memory copies (all)
  --sizes BYTES,..       multiples of 4, such as 8,4K,1M (8 to 1M on the host, and to 64M on the device)
  --memory KIND          host, pinned, device or managed (host)
  --cap MILLISECONDS     the time to spend on a cell (15); a slow cell takes two to four calls for each root
  --fresh                rewrite the send buffer before every call, as an application would
)";

inline bool contains(const Words& words, const std::string& word) {
  return std::ranges::find(words, word) != words.end();
}

struct Options {
  Words operations;
  Words skipped;
  Words forms = {"blocking", "nonblocking", "copies"};
  std::vector<size_t> sizes_bytes;
  std::string memory = "host";
  double cap_seconds = 0.015;
  bool fresh = false;
  bool help = false;

  bool wants(const std::string& operation, const std::string& form) const {
    return contains(operations, operation) && contains(forms, form) && !contains(skipped, operation) &&
           !contains(skipped, operation + ":" + form);
  }
};

inline Words split(const std::string& list) {
  Words words;
  std::istringstream stream(list);
  for (std::string word; std::getline(stream, word, ',');) words.push_back(word);
  return words;
}

inline std::string one_of(const Words& known, const std::string& word) {
  if (contains(known, word)) return word;
  std::string message = "\"" + word + "\" is none of:";
  for (const std::string& name : known) message += " " + name;
  throw std::invalid_argument(message);
}

inline Words some_of(const Words& known, const std::string& list) {
  const Words words = split(list);
  for (const std::string& word : words) one_of(known, word);
  return words;
}

inline std::vector<size_t> parse_sizes(const std::string& list) {
  std::vector<size_t> sizes;
  for (const std::string& word : split(list)) {
    char* end = nullptr;
    const long long number = std::strtoll(word.c_str(), &end, 10);
    const std::string unit = end;
    const int shift = 10 * int{unit == "K"} + 20 * int{unit == "M"};
    if (number <= 0 || number >= (1LL << (31 - shift)) || (shift == 0 && (!unit.empty() || number % 4 != 0))) {
      throw std::invalid_argument("\"" + word + "\" is not a multiple of 4 below 2048M, such as 8, 4K or 1M");
    }
    sizes.push_back(static_cast<size_t>(number) << shift);
  }
  return sizes;
}

inline double parse_seconds(const std::string& milliseconds) {
  char* end = nullptr;
  const double number = std::strtod(milliseconds.c_str(), &end);
  if (*end == '\0' && number > 0) return number / 1000;
  throw std::invalid_argument("\"" + milliseconds + "\" is not a positive number of milliseconds");
}

inline Options parse_options(const Words& arguments, const Words& names) {
  Options options;
  options.operations = names;
  const Words forms = options.forms;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& name = arguments[i];
    const auto value = [&] {
      ++i;
      if (i == arguments.size() || arguments[i].empty()) throw std::invalid_argument(name + " needs a value");
      return arguments[i];
    };
    if (name == "--ops") {
      options.operations = some_of(names, value());
    } else if (name == "--skip") {
      options.skipped = split(value());
    } else if (name == "--forms") {
      options.forms = some_of(forms, value());
    } else if (name == "--sizes") {
      options.sizes_bytes = parse_sizes(value());
    } else if (name == "--memory") {
      options.memory = one_of({"host", "pinned", "device", "managed"}, value());
    } else if (name == "--cap") {
      options.cap_seconds = parse_seconds(value());
    } else if (name == "--fresh") {
      options.fresh = true;
    } else if (name == "--help") {
      options.help = true;
    } else {
      throw std::invalid_argument("unknown option " + name + "; see --help");
    }
  }
  for (const std::string& word : options.skipped) {
    const size_t colon = word.find(':');
    one_of(names, word.substr(0, colon));
    if (colon != std::string::npos) one_of(forms, word.substr(colon + 1));
  }
  if (options.sizes_bytes.empty()) {
    options.sizes_bytes = parse_sizes(options.memory == "host" ? "8,64,512,4K,32K,256K,1M" : "8,256,4K,64K,1M,8M,64M");
  }
  return options;
}

}  // namespace plain
