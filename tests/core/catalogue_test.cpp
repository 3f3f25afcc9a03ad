#include "core/catalogue.hpp"

#include "tests/support/bad_input.hpp"
#include "tests/support/small_catalogue.hpp"

namespace trimtab {
namespace {

Choice allreduce_choice(std::string_view text) { return parse_choice(small_catalogue(), Operation::allreduce, text); }

std::string choice_refusal(std::string_view text) {
  return refusal([&] { allreduce_choice(text); });
}

TEST(Choices, TakeStandardValuesForParametersLeftOut) {
  EXPECT_EQ(allreduce_choice("Tree: RADIX = 8"), (Choice{1, {.chunk_bytes = 64 * kibibyte, .radix = 8}}));
}

TEST(Choices, AreWrittenAsTheyAreRead) {
  for (const char* text : {"native", "slices:chunk_bytes=256K", "tree:radix=2:chunk_bytes=1500"}) {
    EXPECT_EQ(format_choice(small_catalogue(), allreduce_choice(text)), text);
  }
}

TEST(Choices, BelongToOneOperation) {
  for (const Operation op : all_operations) {
    EXPECT_EQ(small_catalogue()[find_algorithm(small_catalogue(), op, "native")].op, op);
  }
  EXPECT_TRUE(mentions(choice_refusal("ring"), R"(unknown allreduce algorithm "ring")"));
}

TEST(Choices, HoldParametersToTheirRange) {
  EXPECT_EQ(choice_refusal("tree:radix=1"), "radix is 1; use a value from 2 to 64");
  EXPECT_EQ(allreduce_choice("tree:radix=2").parameters.radix, 2U);
  EXPECT_EQ(allreduce_choice("tree:radix=64").parameters.radix, 64U);
  EXPECT_EQ(choice_refusal("tree:radix=65"), "radix is 65; use a value from 2 to 64");
}

TEST(Choices, ThatAreMalformedAreRefused) {
  EXPECT_TRUE(mentions(choice_refusal(""), "unknown allreduce algorithm"));
  EXPECT_TRUE(mentions(choice_refusal("tree:radix"), "has no value"));
  EXPECT_TRUE(mentions(choice_refusal("tree:radx=2"), R"(did you mean "radix"?)"));
  EXPECT_TRUE(mentions(choice_refusal("native:radix=2"), "there are none"));
}

}  // namespace
}  // namespace trimtab
