#include <algorithm>

#include "coll/registry.hpp"
#include "table/document.hpp"
#include "table/table.hpp"
#include "tests/cli/cli.hpp"

namespace trimtab {
namespace {

using Check = Cli;
using Merge = Cli;
using Algorithms = Cli;

TEST_F(Check, SummarisesAValidTableWithoutALauncher) {
  write_table("site.json", R"({"op": "bcast", "algorithm": "cma"}, {"op": "bcast", "algorithm": "native"})",
              R"("host": "elsewhere")");
  const ProcessResult result = trimtab("check site.json", {{"PATH", ""}});
  EXPECT_EQ(result.status, 0);
  EXPECT_TRUE(mentions(result.output, "site.json: valid, 2 rules\n  rules      bcast 2\n"));
  EXPECT_EQ(result.errors, "");
}

TEST_F(Check, WarnsOfIdleRulesAndAnotherMachineButSucceeds) {
  write_table("site.json", R"({"op": "bcast", "nodes": 2, "algorithm": "cma"})", R"("cores": 9999)");
  const ProcessResult result = trimtab("check site.json");
  EXPECT_EQ(result.status, 0);
  EXPECT_TRUE(mentions(result.output, "valid, 1 rule, 2 warnings"));
  EXPECT_TRUE(mentions(result.errors, "warning: site.json: rules[0]: cma can never run"));
  EXPECT_TRUE(mentions(result.errors, "another kind of machine (cores 9999 instead of"));
}

TEST_F(Check, RefusesAMissingOrMisspeltTable) {
  EXPECT_TRUE(mentions(complaint_of("check site.json"), "trimtab: site.json: cannot read"));
  write_table("site.json", R"({"op": "bcast", "algorithm": "natvie"})");
  EXPECT_EQ(complaint_of("check site.json"),
            "trimtab: site.json: rules[0].algorithm: unknown bcast algorithm \"natvie\"; did you mean \"native\"?\n");
}

TEST_F(Merge, GivesEarlierTablesPrecedenceAndMayReplaceAnInput) {
  write_table("a.json", R"({"op": "bcast", "bytes": {"max": 8}, "algorithm": "inline"})");
  write_table(
      "b.json",
      R"({"op": "bcast", "bytes": {"max": "8"}, "algorithm": "Inline"}, {"op": "bcast", "algorithm": "native"})");
  const ProcessResult result = trimtab("merge a.json b.json -o b.json");
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.errors, "trimtab: wrote b.json with 2 rules; dropped 1 duplicate\n");
  EXPECT_TRUE(mentions(output_of("explain --table b.json --op bcast --ranks 2 --bytes 8"), "algorithm  inline"));
  EXPECT_TRUE(mentions(output_of("explain --table b.json --op bcast --ranks 2 --bytes 9"), "rules[1] of b.json"));
  EXPECT_EQ(read_table("b.json", catalogue()).provenance.command, "trimtab merge a.json b.json -o b.json");
}

TEST_F(Merge, WarnsWhenMachinesDiffer) {
  write_table("a.json", "", R"("cores": 2, "host": "a")");
  write_table("b.json", "", R"("cores": 2, "host": "b")");
  write_table("c.json", "", R"("cores": 4)");
  const ProcessResult result = trimtab("merge a.json b.json c.json -o all.json");
  EXPECT_EQ(result.status, 0);
  EXPECT_FALSE(mentions(result.errors, "b.json"));
  EXPECT_TRUE(mentions(result.errors, "warning: c.json: tuned on another kind of machine"));
}

TEST_F(Merge, LeavesItsOutputAloneWhenAnInputIsBad) {
  write_table("a.json", "");
  scratch_.write("b.json", "{");
  scratch_.write("out.json", "old");
  EXPECT_TRUE(mentions(complaint_of("merge a.json b.json -o out.json"), "b.json: line 1"));
  EXPECT_EQ(scratch_.read("out.json"), "old");
  EXPECT_TRUE(mentions(complaint_of("merge a.json -o no/out.json"), "no/out.json: cannot write"));
}

TEST_F(Algorithms, AreListedWithParametersAndPreconditionsForOneOperation) {
  const std::string output = output_of("algorithms --op allreduce");
  for (const char* part : {"allreduce\n", "slices", "chunk_bytes=", "needs: one node"})
    EXPECT_TRUE(mentions(output, part));
  EXPECT_FALSE(mentions(output, "alltoall"));
  EXPECT_TRUE(mentions(complaint_of("algorithms --format xml"), "use one of table, json"));
}

TEST_F(Algorithms, AsJsonCoverTheRegistry) {
  const Document document{output_of("algorithms --format json"), "the output"};
  const std::vector<Field> listed = document.root().require("algorithms", "").items();
  ASSERT_EQ(listed.size(), catalogue().size());
  for (const Field& entry : listed) {
    const Operation op = parse_operation(entry.require("op", "").text());
    const std::size_t index = find_algorithm(catalogue(), op, entry.require("name", "").text());
    EXPECT_EQ(entry.require("preconditions", "").text(), preconditions(index));
    EXPECT_EQ(entry.require("parameters", "").items().size(), catalogue()[index].parameters.size());
  }
}

}  // namespace
}  // namespace trimtab
