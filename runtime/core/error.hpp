#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace trimtab {

enum class Fault : std::uint8_t {
  bad_input,    // a file, flag or variable that the user can correct
  cannot_run,   // a forced algorithm's preconditions do not hold; every rank of the call throws it
  mismatch,     // ranks passed arguments that contradict each other
  environment,  // the system, MPI or the GPU failed
};

// The message says what is wrong, where, and what to do. It carries no "trimtab:" prefix.
class Error : public std::runtime_error {
 public:
  template <typename... Arguments>
  Error(Fault fault, fmt::format_string<Arguments...> format, Arguments&&... arguments)
      : std::runtime_error{fmt::format(format, std::forward<Arguments>(arguments)...)}, fault_{fault} {}

  [[nodiscard]] Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

inline void notify(std::string_view message) { fmt::print(stderr, "trimtab: {}\n", message); }

[[noreturn, gnu::cold, gnu::noinline]] inline void abort_for(const char* broken_invariant) {
  notify(fmt::format("internal error: {}", broken_invariant));
  std::abort();
}

inline void ensure(bool invariant, const char* description) {
  if (!invariant) abort_for(description);
}

}  // namespace trimtab
