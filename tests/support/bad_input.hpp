#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "core/error.hpp"

namespace trimtab {

// The message of the Fault::bad_input that `action` throws. Anything else fails the test.
template <typename Action>
std::string refusal(const Action& action) {
  try {
    action();
    ADD_FAILURE() << "the input was accepted";
  } catch (const Error& error) {
    EXPECT_EQ(error.fault(), Fault::bad_input) << error.what();
    return error.what();
  }
  return {};
}

inline testing::AssertionResult mentions(std::string_view text, std::string_view part) {
  if (text.find(part) != std::string_view::npos) return testing::AssertionSuccess() << "found in: " << text;
  return testing::AssertionFailure() << "\"" << part << "\" is not in: " << text;
}

}  // namespace trimtab
