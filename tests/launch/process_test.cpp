#include "tuner/process.hpp"

#include <csignal>

#include "tests/support/bad_input.hpp"
#include "tests/support/sandbox.hpp"

namespace trimtab {
namespace {

using namespace std::chrono_literals;

class Processes : public testing::Test {
 protected:
  static Process shell(const std::string& script) { return {.command = {"sh", "-c", script}, .capture = true}; }

  // Starts a grandchild in a session of its own that ignores SIGTERM, as a stuck rank would, and then does `next`.
  [[nodiscard]] Process with_stubborn_descendant(std::string_view next) const {
    const std::string descendant = scratch_.write_script("descendant", R"(trap '' TERM; echo $$ >"$1"; exec sleep 60)");
    return shell(
        fmt::format("setsid {0} {1} & until [ -s {1} ]; do sleep 0.01; done; {2}", descendant, scratch_ / "pid", next));
  }
  [[nodiscard]] bool descendant_exists() const {
    return std::filesystem::exists("/proc/" + std::string{trim(scratch_.read("pid"))});
  }

  ScratchDirectory scratch_;
};

TEST_F(Processes, ReportTheirStatusAndBothStreams) {
  Process process = shell("cat; head -c 300000 /dev/zero; echo $WORD >&2; exit 7");
  process.environment["WORD"] += "oops";
  const ProcessResult result = run_process(process);
  EXPECT_EQ(result.status, 7);
  EXPECT_EQ(result.output.size(), 300000U);
  EXPECT_EQ(result.errors, "oops\n");
  EXPECT_EQ(run_process(shell("kill -KILL $$")).status, 128 + SIGKILL);
  EXPECT_TRUE(run_process(shell("true")).succeeded());
}

TEST_F(Processes, LeaveNothingBehindAfterATimeout) {
  Process process = with_stubborn_descendant("trap 'exit 0' TERM; wait");
  process.timeout = 2s;
  const ProcessResult result = run_process(process);
  EXPECT_TRUE(result.timed_out);
  EXPECT_FALSE(result.succeeded());
  EXPECT_FALSE(descendant_exists());
}

TEST_F(Processes, AreKilledIfTheyIgnoreTheRequestToEnd) {
  EXPECT_THROW(run_process(with_stubborn_descendant("trap '' TERM; kill -TERM $PPID; wait")), Interrupted);
  EXPECT_FALSE(descendant_exists());
}

TEST_F(Processes, LeaveNothingBehindAfterACrash) {
  EXPECT_FALSE(run_process(with_stubborn_descendant("kill -KILL $$")).succeeded());
  EXPECT_FALSE(descendant_exists());
}

TEST_F(Processes, LeaveNothingBehindAfterAnInterruption) {
  for (const int signal : {SIGINT, SIGTERM}) {
    std::filesystem::remove(scratch_ / "pid");
    try {
      run_process(with_stubborn_descendant(fmt::format("kill -{} $PPID; wait", signal)));
      ADD_FAILURE() << "not interrupted";
    } catch (const Interrupted& interruption) {
      EXPECT_EQ(interruption.signal, signal);
    }
    EXPECT_FALSE(descendant_exists());
  }
}

TEST_F(Processes, ThatAnEarlierCommandLeftOnPurposeAreSpared) {
  ASSERT_TRUE(run_process(with_stubborn_descendant("true")).succeeded());
  EXPECT_FALSE(run_process(shell("false")).succeeded());
  ASSERT_TRUE(descendant_exists());
  ::kill(std::stoi(scratch_.read("pid")), SIGKILL);
}

TEST_F(Processes, ThatCannotStartAreRefusedWithTheCause) {
  const auto start = [](const std::string& program) { return refusal([&] { run_process({.command = {program}}); }); };
  EXPECT_TRUE(mentions(start("no-such-program"), "no-such-program: no such program in PATH"));
  EXPECT_TRUE(mentions(start(scratch_ / "absent"), "absent: no such program; check the path"));
  EXPECT_TRUE(mentions(start(scratch_.write("data", "")), "data: not an executable file"));
}

}  // namespace
}  // namespace trimtab
