#include "core/text.hpp"

#include <array>

#include "core/problem.hpp"
#include "tests/support/bad_input.hpp"

namespace trimtab {
namespace {

TEST(Sizes, AreReadInEveryCommonSpelling) {
  for (const char* text : {"65536", "65536B", "64K", "64k", "64KB", "64Ki", " 64 KiB\r\n", "0.0625M"}) {
    EXPECT_EQ(parse_bytes(text), 65536U) << text;
  }
  EXPECT_EQ(parse_bytes("0"), 0U);
  EXPECT_EQ(parse_bytes("1.5G"), 1610612736U);
  EXPECT_EQ(parse_bytes("2T"), 2199023255552U);
}

TEST(Sizes, ThatAreAmbiguousNegativeOrTooLargeAreRefused) {
  for (const char* text : {"", "K", "-1", "1.000", "1,024", "0.3K", "1.2.3K", "64X", "64KK", "0x10", "1e3",
                           "18446744073709551616", "16777216T", "16777216.0T"}) {
    EXPECT_TRUE(mentions(refusal([&] { parse_bytes(text); }), fmt::format("\"{}\" is not a size", text)));
  }
}

TEST(Sizes, AreWrittenExactlyInTheLargestUnit) {
  EXPECT_EQ(format_bytes(0), "0");
  EXPECT_EQ(format_bytes(1025), "1025");
  EXPECT_EQ(format_bytes(1536 * kibibyte), "1536K");
  EXPECT_EQ(format_bytes(4 * gibibyte), "4G");
  EXPECT_EQ(parse_bytes(format_bytes(SIZE_MAX)), SIZE_MAX);
}

TEST(Split, TrimsPartsAndDropsEmptyOnes) {
  EXPECT_EQ(split(" a, b c ,,\td,", ','), (std::vector<std::string_view>{"a", "b c", "d"}));
  EXPECT_TRUE(split(" ", ',').empty());
}

constexpr std::array<std::string_view, 3> sample_names{"ring", "tree", "native"};

TEST(Names, AreFoundInAnyLetterCase) { EXPECT_EQ(find_name(" Tree ", sample_names, "algorithm"), 1U); }

TEST(Names, ThatAreMisspeltGetASuggestion) {
  EXPECT_EQ(refusal([] { find_name("rnig", sample_names, "algorithm"); }),
            R"(unknown algorithm "rnig"; did you mean "ring"?)");
}

TEST(Names, ThatResembleNoneGetTheList) {
  EXPECT_EQ(refusal([] { find_name("butterfly", sample_names, "algorithm"); }),
            R"(unknown algorithm "butterfly"; use one of ring, tree, native)");
}

TEST(Names, ThatAreHugeAreShortenedInTheMessage) {
  EXPECT_LT(refusal([] { find_name(std::string(mebibyte, 'x'), sample_names, "algorithm"); }).size(), 200U);
}

TEST(Names, OfOperationsAndMemoryKindsAreReadBack) {
  for (const Operation op : all_operations) EXPECT_EQ(parse_operation(name(op)), op);
  for (const MemoryKind kind : all_memory_kinds) EXPECT_EQ(parse_memory_kind(name(kind)), kind);
  EXPECT_EQ(parse_operation("AllGather"), Operation::allgather);
  EXPECT_EQ(parse_memory_kind("managed"), MemoryKind::managed);
}

}  // namespace
}  // namespace trimtab
