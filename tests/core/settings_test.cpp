#include "core/settings.hpp"

#include "tests/support/bad_input.hpp"
#include "tests/support/sandbox.hpp"

namespace trimtab {
namespace {

Settings settings_with(const char* variable, const char* value) {
  const ScopedVariable scoped{variable, value};
  return settings_from_environment();
}

TEST(Settings, ReadSwitchesInEveryCommonSpelling) {
  for (const char* on : {"1", "yes", "ON", "True"}) EXPECT_TRUE(settings_with("TRIMTAB_STATS", on).stats) << on;
  for (const char* off : {"0", "No", "off", "false"})
    EXPECT_FALSE(settings_with("TRIMTAB_CROSS_MEMORY", off).cross_memory) << off;
}

TEST(Settings, ReadSizesAndText) {
  EXPECT_EQ(settings_with("TRIMTAB_POOL_BYTES", "3M").pool_bytes, 3 * mebibyte);
  EXPECT_EQ(settings_with("TRIMTAB_TABLE", "My Tables/Site.json").table, "My Tables/Site.json");
}

TEST(Settings, TreatABlankVariableAsUnset) {
  EXPECT_TRUE(settings_with("TRIMTAB_CROSS_MEMORY", "").cross_memory);
  EXPECT_EQ(settings_with("TRIMTAB_SHARED_BYTES", " ").shared_bytes, Settings{}.shared_bytes);
}

TEST(Settings, NameTheVariableThatHasABadValue) {
  EXPECT_TRUE(
      mentions(refusal([] { settings_with("TRIMTAB_STATS", "maybe"); }), R"(TRIMTAB_STATS: unknown value "maybe")"));
  EXPECT_TRUE(mentions(refusal([] { settings_with("TRIMTAB_POOL_BYTES", "-1"); }), "TRIMTAB_POOL_BYTES: "));
  EXPECT_TRUE(mentions(refusal([] { settings_with("TRIMTAB_VIRTUAL_NODES", "0"); }),
                       "TRIMTAB_VIRTUAL_NODES is 0; use a value from 1 to"));
}

TEST(Settings, AreNotCheckedWhenTrimtabIsDisabled) {
  const ScopedVariable bad{"TRIMTAB_STATS", "maybe"};
  EXPECT_TRUE(settings_with("TRIMTAB_DISABLE", "1").disable);
}

}  // namespace
}  // namespace trimtab
