#include "tests/cli/cli.hpp"

namespace trimtab {
namespace {

using Usage = Cli;

TEST_F(Usage, ShowsTheVersion) { EXPECT_EQ(output_of("--version"), "trimtab " TRIMTAB_VERSION "\n"); }

TEST_F(Usage, GivesAnExampleOfEachCommand) {
  for (const char* command : {"run", "check", "explain", "algorithms", "merge"}) {
    EXPECT_TRUE(mentions(output_of("--help"), command));
    EXPECT_TRUE(mentions(output_of(fmt::format("{} --help", command)), fmt::format("trimtab {} ", command)));
  }
}

TEST_F(Usage, WithoutACommandIsAnErrorThatListsThem) {
  const ProcessResult result = trimtab("");
  EXPECT_EQ(result.status, 2);
  EXPECT_TRUE(mentions(result.errors, "explain"));
}

TEST_F(Usage, ErrorsNameTheWordAndTheFix) {
  EXPECT_TRUE(mentions(complaint_of("explian"), R"(did you mean "explain"?)"));
  EXPECT_TRUE(mentions(complaint_of("explain --op bcast --rank 2"), R"(did you mean "--ranks"?)"));
  EXPECT_TRUE(mentions(complaint_of("check"), "TABLE is required; see `trimtab check --help`"));
  EXPECT_TRUE(mentions(complaint_of("check a.json b.json"), "b.json"));
  EXPECT_TRUE(mentions(complaint_of("check ''"), "TABLE is empty"));
  EXPECT_TRUE(mentions(complaint_of("run --table '' -n 1 -- true"), "--table is empty"));
  for (const char* count : {"0", "-1", "two", "1.5", "99999999999"}) {
    EXPECT_TRUE(mentions(complaint_of(fmt::format("run --ranks={} -- true", count)), "is not a count"));
  }
}

}  // namespace
}  // namespace trimtab
