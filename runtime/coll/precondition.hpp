#pragma once

#include <string_view>

#include "coll/facts.hpp"
#include "core/catalogue.hpp"

namespace trimtab {

struct Precondition {
  std::string_view text;
  std::string_view (*obstacle)(const Parameters& parameters, const Facts& facts);  // empty if there is none
};

constexpr std::string_view unless(bool holds, std::string_view obstacle) { return holds ? "" : obstacle; }

}  // namespace trimtab
