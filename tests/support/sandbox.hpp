// Files and variables that last for one test.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/text.hpp"

namespace trimtab {

class ScratchDirectory {
 public:
  ScratchDirectory() {
    std::string pattern = std::filesystem::canonical(std::filesystem::temp_directory_path()) / "trimtab-test-XXXXXX";
    ensure(::mkdtemp(pattern.data()) != nullptr, "a temporary directory can be made");
    path_ = pattern;
  }
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ / name; }

  // Both return the file's path.
  std::string write(std::string_view name, std::string_view content) const {
    write_file(path_ / name, content);
    return path_ / name;
  }
  std::string write_script(std::string_view name, std::string_view commands) const {
    std::string script = write(name, fmt::format("#!/bin/sh\n{}\n", commands));
    std::filesystem::permissions(script, std::filesystem::perms::owner_all);
    return script;
  }

  [[nodiscard]] std::string read(std::string_view name) const { return read_file(path_ / name, mebibyte); }
  [[nodiscard]] std::ptrdiff_t entries() const { return std::distance(std::filesystem::directory_iterator{path_}, {}); }

 private:
  std::filesystem::path path_;
};

// No value unsets the variable.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::optional<std::string>& value) : name_{name} {
    if (const char* const previous = std::getenv(name)) previous_ = previous;
    assign(value);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { assign(previous_); }

 private:
  void assign(const std::optional<std::string>& value) const {
    if (value) {
      ::setenv(name_, value->c_str(), 1);
    } else {
      ::unsetenv(name_);
    }
  }

  const char* name_;
  std::optional<std::string> previous_;
};

}  // namespace trimtab
