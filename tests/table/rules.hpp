#pragma once

#include <string>
#include <string_view>

#include "table/table.hpp"
#include "tests/support/bad_input.hpp"
#include "tests/support/small_catalogue.hpp"

namespace trimtab {

inline constexpr const char* version_1_sample = TRIMTAB_SOURCE_DIR "/tests/samples/table_v1.json";

inline std::string table_text(std::string_view rules) {
  return fmt::format(R"({{"format": "trimtab-table", "version": 1, "rules": [{}]}})", rules);
}

inline Table table_from(std::string_view text) { return parse_table(text, "site.json", small_catalogue()); }
inline Table table_of(std::string_view rules) { return table_from(table_text(rules)); }

}  // namespace trimtab
