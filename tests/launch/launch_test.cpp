#include "tuner/launch.hpp"

#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "tests/support/bad_input.hpp"
#include "tests/support/sandbox.hpp"
#include "topology/machine.hpp"

namespace trimtab {
namespace {

// PATH holds only the launchers that a test provides.
class Launchers : public testing::Test {
 protected:
  void provide(std::initializer_list<const char*> launchers) const {
    for (const char* launcher : launchers) scratch_.write_script(launcher, "echo pmi2 pmix");
  }

  static std::string launcher_part(const Launcher& launcher, int ranks, int nodes = 0) {
    const std::string line =
        join_command(launcher.process({.command = {"app"}, .ranks = ranks, .nodes = nodes}).command);
    return line.substr(0, line.find(" /usr/bin/env"));
  }

  ScratchDirectory scratch_;
  ScopedVariable path_{"PATH", scratch_.path()};
  ScopedVariable slurm_job_{"SLURM_JOB_ID", {}};
  ScopedVariable slurm_nodes_{"SLURM_JOB_NUM_NODES", {}};
  ScopedVariable slurm_mpi_{"SLURM_MPI_TYPE", {}};
  ScopedVariable lsf_job_{"LSB_JOBID", {}};
  ScopedVariable binding_{"OMPI_MCA_hwloc_base_binding_policy", {}};
};

TEST_F(Launchers, AreMpirunOutsideAnAllocation) {
  provide({"mpirun", "srun", "jsrun"});
  EXPECT_EQ(launcher_part(Launcher{}, 2, 2),
            "mpirun -n 2 --oversubscribe --map-by ppr:1:node --bind-to core:overload-allowed");
}

TEST_F(Launchers, BindRanksOnlyWhenTheyFitAndTheUserHasNotChosen) {
  provide({"mpirun"});
  EXPECT_TRUE(mentions(launcher_part(Launcher{}, usable_cores()), "--bind-to core"));
  EXPECT_TRUE(mentions(launcher_part(Launcher{}, usable_cores() + 1), "--bind-to none"));
  const ScopedVariable chosen{"OMPI_MCA_hwloc_base_binding_policy", "socket"};
  EXPECT_FALSE(mentions(launcher_part(Launcher{}, 1), "--bind-to"));
}

TEST_F(Launchers, AreSrunInASlurmAllocationThatHasPmix) {
  provide({"mpirun", "srun"});
  const ScopedVariable job{"SLURM_JOB_ID", "7"};
  EXPECT_EQ(launcher_part(Launcher{}, 2, 2), "srun -n 2 --kill-on-bad-exit --mpi=pmix -N 2 --cpu-bind=cores");
  scratch_.write_script("srun", "echo pmi2");
  EXPECT_TRUE(launcher_part(Launcher{}, 2).starts_with("mpirun"));
}

TEST_F(Launchers, AreJsrunInAnLsfAllocation) {
  provide({"mpirun", "jsrun"});
  const ScopedVariable job{"LSB_JOBID", "7"};
  EXPECT_EQ(launcher_part(Launcher{}, 6, 2), "jsrun -n 6 -a 1 -c 1 -r 3");
}

TEST_F(Launchers, GivenByTheUserAreToldTheRankCount) {
  provide({"mpirun", "nice", "flux"});
  EXPECT_EQ(launcher_part(Launcher{"nice -n 5 mpirun --hostfile 'my hosts'"}, 3),
            "nice -n 5 mpirun --hostfile 'my hosts' -n 3");
  EXPECT_EQ(launcher_part(Launcher{"flux run -N{nodes} --ntasks={ranks}"}, 4, 2), "flux run -N2 --ntasks=4");
  EXPECT_EQ(launcher_part(Launcher{"mpirun -np 3"}, 3), "mpirun -np 3");
  EXPECT_TRUE(mentions(refusal([] { launcher_part(Launcher{"mpirun -np 3"}, 4); }), "write -np {ranks}"));
}

TEST_F(Launchers, ThatAreMissingAreReportedAtOnce) {
  EXPECT_TRUE(mentions(refusal([] { return Launcher{}; }), "found no mpirun in PATH"));
  EXPECT_TRUE(mentions(refusal([] { return Launcher{"mpirnu -q"}; }), R"(--launcher: there is no program "mpirnu")"));
}

TEST(CommandWords, AreSplitAsByAShellThatExpandsNothing) {
  const std::vector<std::string> words{"a b", "", "it's", "$HOME;*", R"(x"\y)"};
  EXPECT_EQ(split_command(R"(  a\ b ''	"it's" $HOME;* "x\"\y" )"), words);
  EXPECT_EQ(split_command(join_command(words)), words);
  EXPECT_TRUE(mentions(refusal([] { split_command("mpirun 'a"); }), "opens a ' quote"));
}

TEST(Jobs, GiveVariablesToTheRanksAndNotToTheLauncher) {
  const ScratchDirectory scratch;
  const ScopedVariable setting{"TRIMTAB_STATS", "1"};
  // Like a launcher that reaches another node, this one passes none of its environment on.
  const Launcher launcher{scratch.write_script("remote", R"(echo "launcher:$WORD"; shift 2; exec env -i "$@")")};
  const std::string program = scratch.write_script("size=large", R"(echo "rank:$WORD:$TRIMTAB_STATS:$1")");
  EXPECT_EQ(launcher.run({.command = {program, "x y"}, .environment = {{"WORD", "a 'b'"}}, .capture = true}).output,
            "launcher:\nrank:a 'b':1:x y\n");
}

TEST(Jobs, RunWithMoreRanksThanCores) {
  const int ranks = std::min(usable_cores(), 16) + 1;
  const ProcessResult result =
      Launcher{}.run({.command = {"echo", "x"}, .ranks = ranks, .timeout = std::chrono::seconds{60}, .capture = true});
  EXPECT_TRUE(result.succeeded()) << result.errors;
  EXPECT_EQ(std::ranges::count(result.output, 'x'), ranks);
}

TEST(Jobs, LoseTheirRanksWhenInterrupted) {
  const ScratchDirectory scratch;
  const std::string rank = scratch.write_script("rank", R"(echo $$ >"$1"; kill -INT $2; exec sleep 60)");
  EXPECT_THROW(
      std::ignore = Launcher{}.run({.command = {rank, scratch / "pid", std::to_string(::getpid())}, .capture = true}),
      Interrupted);
  EXPECT_FALSE(std::filesystem::exists("/proc/" + std::string{trim(scratch.read("pid"))}));
}

}  // namespace
}  // namespace trimtab
