// How tests choose among more cases than they have time for.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>

#include "core/text.hpp"

namespace trimtab {

// Zero, unless --gtest_shuffle asks for other cases.
inline unsigned shuffling_seed() {
  return testing::GTEST_FLAG(shuffle) ? static_cast<unsigned>(testing::UnitTest::GetInstance()->random_seed()) : 0;
}

// Under scripts/test-long.sh, tests try all that they otherwise take a sample of.
inline bool is_long_run() { return std::getenv("LONG_TESTS") != nullptr; }

// LONG_TESTS=2/5 asks for the second fifth of those cases, so that five processes can share them out.
inline bool is_own_case(std::string_view name) {
  const std::vector<std::string_view> numbers = split(is_long_run() ? std::getenv("LONG_TESTS") : "", '/');
  const auto number = [&](std::size_t at) { return std::stoul(std::string{numbers[at]}); };
  return numbers.size() != 2 || std::hash<std::string_view>{}(name) % number(1) + 1 == number(0);
}

}  // namespace trimtab
