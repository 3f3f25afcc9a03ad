// JSON as people write it, with errors that name the place. Everything here throws Fault::bad_input.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstddef>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/error.hpp"

namespace trimtab {

// A value within a Document, which must outlive it.
class Field {
 public:
  using Members = std::map<std::string, Field>;

  // `file` is "site.json", and `path` is "rules[3].algorithm" or empty for the whole document.
  Field(const nlohmann::json& value, std::string_view file, std::string path)
      : value_{&value}, file_{file}, path_{std::move(path)} {}

  [[nodiscard]] bool is_object() const;
  [[nodiscard]] bool is_list() const;
  [[nodiscard]] bool is_text() const;

  // Keys are matched in any letter case, and a null member counts as absent.
  [[nodiscard]] Members members() const;
  [[nodiscard]] std::optional<Field> find(std::string_view key) const;
  [[nodiscard]] Field require(std::string_view key, std::string_view example_value) const;
  void allow_only(std::initializer_list<std::string_view> keys) const;

  [[nodiscard]] std::vector<Field> items() const;
  [[nodiscard]] std::string text() const;  // of a string, a number or a truth value
  [[nodiscard]] bool truth() const;
  [[nodiscard]] double number() const;
  [[nodiscard]] std::size_t count() const;
  [[nodiscard]] std::size_t bytes() const;

  [[noreturn]] void fail(std::string_view message) const;

  // Calls `parse`, and puts this field's place in front of any Error that it throws.
  template <typename Parse>
  auto located(const Parse& parse) const {
    try {
      return parse();
    } catch (const Error& error) {
      fail(error.what());
    }
  }

 private:
  [[nodiscard]] Field member(const nlohmann::json& value, std::string_view key) const;
  void expect(bool holds, std::string_view wanted) const;

  const nlohmann::json* value_;
  std::string_view file_;
  std::string path_;
};

// Accepts a byte-order mark, CRLF and comments. Refuses repeated keys and nesting past 32 levels.
class Document {
 public:
  Document(std::string_view text, std::string_view file);
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;
  ~Document();

  [[nodiscard]] Field root() const { return {*root_, file_, ""}; }

 private:
  std::string file_;
  std::unique_ptr<const nlohmann::json> root_;
};

// `text` as a JSON string. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);

}  // namespace trimtab
