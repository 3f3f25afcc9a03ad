#include "topology/machine.hpp"

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include "tests/support/sandbox.hpp"

namespace trimtab {
namespace {

// A process surveys its machine once, so these tests look at what a fresh one prints.
class FreshMachine : public testing::Test {
 protected:
  FreshMachine() { testing::FLAGS_gtest_death_test_style = "threadsafe"; }

  [[noreturn]] static void print_and_exit() {
    for (const auto& [key, value] : describe_machine()) fmt::print(stderr, "{}={};", key, value);
    fmt::print(stderr, "usable={};", usable_cores());
    std::_Exit(0);
  }

  static void bind_to_one_thread() {
    cpu_set_t one{};
    CPU_SET(::sched_getcpu(), &one);
    ASSERT_EQ(::sched_setaffinity(0, sizeof one, &one), 0);
  }
};

TEST_F(FreshMachine, CountsCoresRatherThanHardwareThreads) {
  const ScopedVariable machine{"HWLOC_SYNTHETIC", "pack:2 numa:2 l3:1(size=33554432) l2:3(size=1048576) core:1 pu:2"};
  EXPECT_EXIT(print_and_exit(), testing::ExitedWithCode(0),
              "cores=12;.*l2_cache=1M;l3_cache=32M;numa_nodes=4;sockets=2;");
}

TEST_F(FreshMachine, IsTheSameForARankBoundToOneCore) {
  // The fresh process runs this line too, but only the original may survey before it is bound.
  const ScopedVariable cores{"UNBOUND_CORES",
                             std::getenv("UNBOUND_CORES") != nullptr ? "" : describe_machine().at("cores")};
  EXPECT_EXIT((bind_to_one_thread(), print_and_exit()), testing::ExitedWithCode(0),
              fmt::format("cores={};.*usable=1;", std::getenv("UNBOUND_CORES")));
}

TEST_F(FreshMachine, IsSurveyedWithoutOpeningHwlocsPlugins) {
  const ScopedVariable verbose{"HWLOC_PLUGINS_VERBOSE", "1"};  // hwloc then prints a line for each plugin that it finds
  EXPECT_EXIT(print_and_exit(), testing::ExitedWithCode(0), "^(hwloc: (Starting|Closing)[^\n]*\n)*architecture=");
}

TEST(Machine, LeavesTheEnvironmentAsItWas) {
  const ScopedVariable plugins{"HWLOC_PLUGINS_PATH", "/the/users/own"};
  char** const before = environ;
  EXPECT_TRUE(describe_machine().contains("host"));
  EXPECT_EQ(environ, before);
  EXPECT_STREQ(std::getenv("HWLOC_PLUGINS_PATH"), "/the/users/own");
}

TEST(Machine, DiffersInKindByWhatBothSidesStateExceptTheHostName) {
  const Properties here{{"cores", "2"}, {"cpu", "Epyc"}, {"gpus", "0"}, {"host", "a"}};
  EXPECT_EQ(machine_difference({}, here), "");
  EXPECT_EQ(machine_difference({{"cpu", "EPYC"}, {"host", "b"}, {"rack", "7"}}, here), "");
  EXPECT_EQ(machine_difference({{"cores", "16"}, {"gpus", "1"}}, here), "cores 16 instead of 2, gpus 1 instead of 0");
}

}  // namespace
}  // namespace trimtab
