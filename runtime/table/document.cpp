#include "table/document.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "core/text.hpp"

namespace trimtab {
namespace {

using Json = nlohmann::json;

constexpr std::size_t deepest_nesting = 32;
constexpr std::size_t longest_excerpt = 60;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

std::string excerpt(std::string_view text) {
  return fmt::format("{}{}", text.substr(0, longest_excerpt), text.size() > longest_excerpt ? "..." : "");
}

std::string normal_key(std::string_view key) { return lower_case(trim(key)); }

// The library's reason, without its own account of the place and without the bytes that it echoes.
std::string_view parser_reason(std::string_view what) {
  const std::size_t dash = what.find(" - ");
  if (dash == std::string_view::npos) return "number out of range";
  what.remove_prefix(dash + 3);
  return what.substr(0, what.find("; last read"));
}

// A first pass that builds nothing. It finds what the parser would let through, and words what it would not.
class SyntaxCheck final : public Json::json_sax_t {
 public:
  SyntaxCheck(std::string_view text, std::string_view file) : text_{text}, file_{file} {}

  bool null() override { return value(); }
  bool boolean(bool /*value*/) override { return value(); }
  bool number_integer(number_integer_t /*value*/) override { return value(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return value(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return value(); }
  bool string(string_t& /*value*/) override { return value(); }
  bool binary(binary_t& /*value*/) override { return value(); }
  bool start_object(std::size_t /*size*/) override { return open(); }
  bool start_array(std::size_t /*size*/) override { return open(); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& name) override {
    Level& level = levels_.back();
    level.key = normal_key(name);
    if (level.keys.insert(level.key).second) return true;
    throw Error{Fault::bad_input, "{}: {}: this key appears twice; keep one", file_, path()};
  }

  bool parse_error(std::size_t bytes_read, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view before = text_.substr(0, std::max<std::size_t>(bytes_read, 1) - 1);
    const std::size_t line_start = before.rfind('\n') + 1;  // npos wraps to 0
    throw Error{Fault::bad_input,
                "{}: line {}, column {}: {}",
                file_,
                std::ranges::count(before, '\n') + 1,
                before.size() - line_start + 1,
                diagnosis(before, parser_reason(error.what()))};
  }

 private:
  struct Level {
    std::set<std::string> keys;  // empty in a list
    std::string key;
    std::size_t values = 0;
  };

  bool value() {
    if (!levels_.empty()) ++levels_.back().values;
    return true;
  }
  bool open() {
    if (levels_.size() == deepest_nesting) {
      throw Error{Fault::bad_input, "{}: {}: nested more than {} levels deep; check that this is the right file", file_,
                  path(), deepest_nesting};
    }
    levels_.emplace_back();
    return true;
  }
  bool close() {
    levels_.pop_back();
    return value();
  }

  [[nodiscard]] std::string path() const {
    std::string path;
    for (const Level& level : levels_) {
      path += level.keys.empty() ? fmt::format("[{}]", level.values) : (path.empty() ? "" : ".") + level.key;
    }
    return excerpt(path);
  }

  [[nodiscard]] std::string diagnosis(std::string_view before, std::string_view reason) const {
    if (before.size() == text_.size()) return "the file ends too early; it may be cut off, so copy or write it again";
    const char culprit = text_[before.size()];
    if ((culprit == ']' || culprit == '}') && trim(before).ends_with(',')) {
      return fmt::format("a comma comes before this '{}'; remove the comma", culprit);
    }
    if (culprit == '#') return "'#' starts no comment in JSON; write // instead";
    if (reason.find("UTF-8") != std::string_view::npos) return "this text is not UTF-8; save the file as UTF-8";
    return fmt::format("not valid JSON ({}); check the commas, brackets and straight double quotes here", reason);
  }

  std::string_view text_;
  std::string_view file_;
  std::vector<Level> levels_;
};

template <typename Number>
std::optional<Number> number_in(std::string_view text) {
  Number number{};
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  return error == std::errc{} && stop == end ? std::optional{number} : std::nullopt;
}

std::optional<std::size_t> whole_number(const Json& value) {
  if (value.is_number_unsigned()) return value.get<std::size_t>();
  if (value.is_string()) return number_in<std::size_t>(trim(value.get_ref<const std::string&>()));
  if (!value.is_number_float()) return {};
  constexpr double largest_exact = 0x1p53;
  const double number = value.get<double>();
  if (number < 0 || number > largest_exact || number != std::floor(number)) return {};
  return static_cast<std::size_t>(number);
}

}  // namespace

Document::Document(std::string_view text, std::string_view file) : file_{file} {
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  if (trim(text).empty()) throw Error{Fault::bad_input, "{}: the file is empty; copy or write it again", file};
  if (text.find('\0') != std::string_view::npos) {
    throw Error{Fault::bad_input, "{}: not UTF-8 text (it may be UTF-16 or compressed); save it as plain UTF-8", file};
  }
  constexpr bool ignore_comments = true;
  SyntaxCheck check{text, file};
  Json::sax_parse(text, &check, Json::input_format_t::json, /*strict=*/true, ignore_comments);
  root_ = std::make_unique<Json>(Json::parse(text, nullptr, /*allow_exceptions=*/true, ignore_comments));
}

Document::~Document() = default;

bool Field::is_object() const { return value_->is_object(); }
bool Field::is_list() const { return value_->is_array(); }
bool Field::is_text() const { return value_->is_string(); }

Field::Members Field::members() const {
  expect(is_object(), "an object in { }");
  Members members;
  for (const auto& [key, value] : value_->get_ref<const Json::object_t&>()) {
    if (!value.is_null()) members.emplace(normal_key(key), member(value, key));
  }
  return members;
}

std::optional<Field> Field::find(std::string_view key) const {
  expect(is_object(), "an object in { }");
  for (const auto& [spelling, value] : value_->get_ref<const Json::object_t&>()) {
    if (!value.is_null() && normal_key(spelling) == key) return member(value, spelling);
  }
  return {};
}

Field Field::require(std::string_view key, std::string_view example_value) const {
  if (std::optional<Field> field = find(key)) return *std::move(field);
  fail(fmt::format(R"("{0}" is missing; add it, as in "{0}": {1})", key, example_value));
}

void Field::allow_only(std::initializer_list<std::string_view> keys) const {
  expect(is_object(), "an object in { }");
  for (const auto& entry : value_->get_ref<const Json::object_t&>()) {
    located([&] { return find_name(entry.first, keys, "key"); });
  }
}

std::vector<Field> Field::items() const {
  expect(is_list(), "a list in [ ]");
  std::vector<Field> items;
  items.reserve(value_->size());
  for (const Json& item : *value_) items.emplace_back(item, file_, fmt::format("{}[{}]", path_, items.size()));
  return items;
}

std::string Field::text() const {
  expect(is_text() || value_->is_number() || value_->is_boolean(), "text in double quotes");
  return is_text() ? value_->get<std::string>() : value_->dump();
}

bool Field::truth() const {
  const std::string word = value_->is_structured() || value_->is_null() ? "" : normal_key(text());
  expect(word == "true" || word == "false", "true or false");
  return word == "true";
}

double Field::number() const {
  if (value_->is_number()) return value_->get<double>();
  const double number = is_text() ? number_in<double>(trim(text())).value_or(NAN) : NAN;
  expect(std::isfinite(number), "a number, such as 1.5");
  return number;
}

std::size_t Field::count() const {
  const std::optional<std::size_t> count = whole_number(*value_);
  expect(count.has_value(), "a whole number, 0 or more");
  return count.value_or(0);
}

std::size_t Field::bytes() const {
  if (is_text()) return located([&] { return parse_bytes(text()); });
  const std::optional<std::size_t> bytes = whole_number(*value_);
  expect(bytes.has_value(), R"(a size, such as 512 or "64K")");
  return bytes.value_or(0);
}

void Field::fail(std::string_view message) const {
  throw Error{Fault::bad_input, "{}: {}{}{}", file_, path_, path_.empty() ? "" : ": ", message};
}

Field Field::member(const Json& value, std::string_view key) const {
  return {value, file_, fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", excerpt(key))};
}

void Field::expect(bool holds, std::string_view wanted) const {
  if (holds) return;
  const std::string_view structure = is_list() ? "a list" : "an object";
  fail(fmt::format("found {}; write {}", value_->is_structured() ? structure : excerpt(value_->dump()), wanted));
}

std::string json_string(std::string_view text) {
  return Json(text).dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

}  // namespace trimtab
