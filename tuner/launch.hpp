// Starts MPI jobs through mpirun, srun or jsrun. docs/commands.md describes the command lines.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tuner/process.hpp"

namespace trimtab {

struct Job {
  std::vector<std::string> command;  // each rank's program and its arguments
  int ranks = 1;
  int nodes = 0;  // to spread the ranks over; 0 leaves that to the launcher
  // For the ranks alone, on every node. They also get this process's TRIMTAB_* variables; an empty value here hides
  // one.
  Environment environment;
  std::optional<std::chrono::duration<double>> timeout;
  bool capture = false;
};

class Launcher {
 public:
  // `command` is the user's --launcher, or empty to detect one. Throws Fault::bad_input if there is no such program.
  explicit Launcher(std::string_view command = {});

  // What run() starts.
  [[nodiscard]] Process process(const Job& job) const;

  // Throws what run_process throws, and Fault::bad_input if the job's program does not exist.
  [[nodiscard]] ProcessResult run(const Job& job) const;

 private:
  enum class Kind : std::uint8_t { mpirun, srun, jsrun, custom };

  Kind kind_ = Kind::custom;
  std::vector<std::string> words_;
};

// Splits at blanks, honouring quotes and backslashes as a shell does, but expands nothing. Throws Fault::bad_input.
std::vector<std::string> split_command(std::string_view command);

// The inverse, for messages and provenance.
std::string join_command(const std::vector<std::string>& words);

// The directory of the running executable, with symbolic links resolved.
std::filesystem::path executable_directory();

// A file of this build or installation, such as "lib/libtrimtab.so", relative to the parent of executable_directory().
// Throws Fault::environment if it is missing.
std::filesystem::path product_file(const std::filesystem::path& relative);

}  // namespace trimtab
