#include "tuner/launch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "core/error.hpp"
#include "topology/machine.hpp"

namespace trimtab {
namespace {

using Words = std::vector<std::string>;

void append_words(Words& words, const Words& more) { words.insert(words.end(), more.begin(), more.end()); }

bool is_set(const char* variable) { return std::getenv(variable) != nullptr; }

int fullest_node_ranks(const Job& job) { return job.nodes > 0 ? (job.ranks + job.nodes - 1) / job.nodes : job.ranks; }

// Without PMIx, srun would start each rank as a job of its own.
bool srun_can_start_open_mpi() {
  if (is_set("SLURM_MPI_TYPE")) return true;
  const ProcessResult list =
      run_process({.command = {"srun", "--mpi=list"}, .timeout = std::chrono::seconds{10}, .capture = true});
  return (list.output + list.errors).find("pmix") != std::string::npos;
}

// An allocation's nodes are taken to be like this one.
bool ranks_fit_cores(const Job& job) {
  const char* const allocated = std::getenv("SLURM_JOB_NUM_NODES");
  const long nodes = job.nodes > 0 || allocated == nullptr ? 1 : std::max(1L, std::strtol(allocated, nullptr, 10));
  return fullest_node_ranks(job) <= usable_cores() * nodes;
}

Words mpirun_arguments(const Job& job) {
  Words words{"-n", std::to_string(job.ranks), "--oversubscribe"};
  if (job.nodes > 0) append_words(words, {"--map-by", fmt::format("ppr:{}:node", fullest_node_ranks(job))});
  if (!is_set("OMPI_MCA_hwloc_base_binding_policy") && !is_set("PRTE_MCA_hwloc_default_binding_policy")) {
    append_words(words, {"--bind-to", ranks_fit_cores(job) ? "core:overload-allowed" : "none"});
  }
  return words;
}

Words srun_arguments(const Job& job) {
  Words words{"-n", std::to_string(job.ranks), "--kill-on-bad-exit"};
  if (!is_set("SLURM_MPI_TYPE")) words.emplace_back("--mpi=pmix");
  if (job.nodes > 0) append_words(words, {"-N", std::to_string(job.nodes)});
  append_words(words, ranks_fit_cores(job) ? Words{"--cpu-bind=cores"} : Words{"--overcommit", "--cpu-bind=none"});
  return words;
}

// One resource set per rank; jsrun binds each to its core.
Words jsrun_arguments(const Job& job) {
  Words words{"-n", std::to_string(job.ranks), "-a", "1", "-c", "1"};
  if (job.nodes > 0) append_words(words, {"-r", std::to_string(fullest_node_ranks(job))});
  return words;
}

bool fill_placeholder(Words& words, std::string_view placeholder, int value) {
  bool found = false;
  for (std::string& word : words) {
    for (std::size_t at = word.find(placeholder); at != std::string::npos; at = word.find(placeholder)) {
      word.replace(at, placeholder.size(), std::to_string(value));
      found = true;
    }
  }
  return found;
}

Words custom_command(Words words, const Job& job) {
  fill_placeholder(words, "{nodes}", std::max(1, job.nodes));
  if (fill_placeholder(words, "{ranks}", job.ranks)) return words;
  // Only the launcher's own flags count: "nice -n 5 mpirun" names no ranks.
  const auto launcher = std::ranges::find_if(words, [](const std::filesystem::path& word) {
    return word.stem() == "mpirun" || word.stem() == "mpiexec" || word.stem() == "srun";
  });
  const auto flag = std::find_if(launcher, words.end(), [](const std::string& word) {
    return word == "-n" || word == "-np" || word == "--np" || word == "--ntasks";
  });
  const std::string ranks = std::to_string(job.ranks);
  if (flag == words.end()) {
    append_words(words, {"-n", ranks});
  } else if (flag + 1 == words.end() || flag[1] != ranks) {
    throw Error{Fault::bad_input, "--launcher sets its own rank count, but this job has {}; write {} {{ranks}} there",
                ranks, *flag};
  }
  return words;
}

// Through env(1), variables reach the ranks on every node under any launcher, and never the launcher itself.
Words rank_command(const Job& job) {
  Environment variables = current_environment();
  std::erase_if(variables, [](const auto& variable) { return !variable.first.starts_with("TRIMTAB_"); });
  for (const auto& [variable, value] : job.environment) variables[variable] = value;
  Words assignments;
  for (const auto& [variable, value] : variables) assignments.push_back(fmt::format("{}={}", variable, value));

  // env would take a program with "=" in its path for a variable, and mpirun claims some words wherever they stand.
  const auto is_mpirun_syntax = [](const std::string& word) { return word == ":" || word.ends_with("-mca"); };
  if (job.command.at(0).find('=') != std::string::npos || std::ranges::any_of(job.command, is_mpirun_syntax)) {
    const std::string exports = assignments.empty() ? "" : fmt::format("export {}; ", join_command(assignments));
    return {"/bin/sh", "-c", fmt::format("{}exec {}", exports, join_command(job.command))};
  }
  Words words{"/usr/bin/env"};
  append_words(words, assignments);
  append_words(words, job.command);
  return words;
}

}  // namespace

Launcher::Launcher(std::string_view command) : words_{split_command(command)} {
  if (!words_.empty()) {
    if (find_program(words_.front())) return;
    throw Error{Fault::bad_input, "--launcher: there is no program \"{}\"; check its name and PATH", words_.front()};
  }
  if (is_set("LSB_JOBID") && find_program("jsrun")) {
    kind_ = Kind::jsrun;
    words_ = {"jsrun"};
  } else if (is_set("SLURM_JOB_ID") && find_program("srun") && (!find_program("mpirun") || srun_can_start_open_mpi())) {
    kind_ = Kind::srun;
    words_ = {"srun"};
  } else if (find_program("mpirun")) {
    kind_ = Kind::mpirun;
    words_ = {"mpirun"};
  } else {
    throw Error{
        Fault::bad_input,
        "found no mpirun in PATH, and no allocation for srun or jsrun; install Open MPI (openmpi-bin), load its "
        "module, or give --launcher 'COMMAND'"};
  }
}

Process Launcher::process(const Job& job) const {
  Process process{.command = words_,
                  .environment = {{"OMPI_ALLOW_RUN_AS_ROOT", "1"}, {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"}},
                  .timeout = job.timeout,
                  .capture = job.capture};
  switch (kind_) {
    case Kind::mpirun: append_words(process.command, mpirun_arguments(job)); break;
    case Kind::srun: append_words(process.command, srun_arguments(job)); break;
    case Kind::jsrun: append_words(process.command, jsrun_arguments(job)); break;
    case Kind::custom: process.command = custom_command(words_, job); break;
  }
  // Open MPI counts the machine's cores, and would spin on the few that a narrower affinity leaves.
  if (kind_ != Kind::custom && !ranks_fit_cores(job) && !is_set("OMPI_MCA_mpi_yield_when_idle")) {
    process.environment.emplace("OMPI_MCA_mpi_yield_when_idle", "1");
  }
  append_words(process.command, rank_command(job));
  return process;
}

ProcessResult Launcher::run(const Job& job) const {
  require_program(job.command.at(0));
  return run_process(process(job));
}

std::vector<std::string> split_command(std::string_view command) {
  Words words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t at = 0; at < command.size(); ++at) {
    const char letter = command[at];
    if (quote == 0 && std::isspace(static_cast<unsigned char>(letter)) != 0) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    const char next = at + 1 < command.size() ? command[at + 1] : '\0';
    if (letter == '\\' && next != 0 && (quote == 0 || (quote == '"' && (next == '"' || next == '\\')))) {
      words.back() += command[++at];
    } else if (quote == 0 ? letter == '"' || letter == '\'' : letter == quote) {
      quote = quote == 0 ? letter : '\0';
    } else {
      words.back() += letter;
    }
  }
  if (quote != 0) throw Error{Fault::bad_input, "the command `{}` opens a {} quote; close it", command, quote};
  return words;
}

std::string join_command(const std::vector<std::string>& words) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view{"_-+=/.,:@%"}.find(static_cast<char>(letter)) != std::string_view::npos;
  };
  Words quoted;
  for (const std::string& word : words) {
    std::string escaped;
    for (const char letter : word) escaped += letter == '\'' ? R"('\'')" : std::string{letter};
    quoted.push_back(!word.empty() && std::ranges::all_of(word, is_plain) ? word : fmt::format("'{}'", escaped));
  }
  return fmt::format("{}", fmt::join(quoted, " "));
}

std::filesystem::path executable_directory() { return std::filesystem::read_symlink("/proc/self/exe").parent_path(); }

std::filesystem::path product_file(const std::filesystem::path& relative) {
  std::filesystem::path path = executable_directory().parent_path() / relative;
  if (std::error_code absent; std::filesystem::exists(path, absent)) return path;
  throw Error{Fault::environment, "{} is missing; build or install trimtab again", path.string()};
}

}  // namespace trimtab
