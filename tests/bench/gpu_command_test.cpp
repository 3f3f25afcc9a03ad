// `trimtab bench gpu` as a user runs it. Nothing here depends on speed.
#include <map>
#include <nlohmann/json.hpp>

#include "core/files.hpp"
#include "tests/cli/cli.hpp"

namespace trimtab {
namespace {

class BenchGpu : public Cli {
 protected:
  // Returns the timed rows by name.
  std::map<std::string, nlohmann::json> expect_every_case_timed(const Environment& environment) {
    const auto file = nlohmann::json::parse(output_of(quick_ + "--sizes 5,300001 --format json", environment));
    EXPECT_EQ(file.at("untimed").dump(), "[]");
    EXPECT_TRUE(mentions(file.at("context").at("command").get<std::string>(), "--sizes 5,300001"));
    std::map<std::string, nlohmann::json> rows;
    std::map<std::string, int> cells;
    for (const auto& row : file.at("benchmarks")) {
      EXPECT_EQ(row.at("samples_us").size(), 7U) << row;
      rows[row.at("name")] = row;
      ++cells[row.at("operation")];
    }
    const std::map<std::string, int> expected{{"copy", 10}, {"ipc", 12},   {"launch", 6}, {"migrate", 6},
                                              {"pack", 12}, {"reduce", 4}, {"codec", 16}};
    EXPECT_EQ(cells, expected);
    return rows;
  }

  // The simulated GPU, with one defect.
  static Environment flawed(const char* flaw) { return {{"TRIMTAB_GPU_WORKER", FLAWED_GPU_WORKER}, {"FLAW", flaw}}; }

  std::string quick_ = "bench gpu --time 1ms ";
  Environment simulated_ = flawed("none");
};

TEST_F(BenchGpu, ChecksAndTimesEveryCaseOnTheSimulatedGpu) {
  const auto rows = expect_every_case_timed(simulated_);
  EXPECT_GT(rows.at("codec/encode_smooth_float/bytes:300001").at("ratio").get<double>(), 1.6);
  EXPECT_NEAR(rows.at("codec/decode_random_double/bytes:300001").at("ratio").get<double>(), 1, 0.002);
  EXPECT_TRUE(rows.at("reduce/sum_double/bytes:300008").contains("bytes_per_second"));
  EXPECT_FALSE(rows.at("ipc/open/bytes:5").contains("bytes_per_second"));
}

TEST_F(BenchGpu, ChecksAndTimesEveryCaseOnARealGpu) {
  if (trimtab(quick_ + "--ops launch").errors.starts_with("trimtab: no GPU")) GTEST_SKIP() << "skipped: no GPU";
  expect_every_case_timed({});
}

TEST_F(BenchGpu, WritesTheChosenCasesInEveryFormat) {
  const std::string arguments = quick_ + "--ops copy,codec --memory pinned --sizes 1K ";
  const std::string table = output_of(arguments, simulated_);
  EXPECT_EQ(split(table, '\n').size(), 3U) << table;
  EXPECT_TRUE(mentions(table, "GB/s\npinned_to_device "));
  EXPECT_TRUE(mentions(output_of(arguments + "--format osu", simulated_), "Latency (us)\n1024 "));
  EXPECT_EQ(output_of(arguments + "--format csv -o copies.csv", simulated_), "");
  EXPECT_TRUE(mentions(read_file("copies.csv", mebibyte), "\ncopy,device_to_pinned,pinned,1024,timed,"));
}

TEST_F(BenchGpu, GivesNoTimeToAGpuThatLosesData) {
  const ProcessResult result = trimtab(quick_ + "--sizes 4K --format csv", flawed("lost_data"));
  EXPECT_EQ(result.status, 1);
  EXPECT_TRUE(mentions(result.errors, "wrong result from codec decode_smooth_float on 4K bytes"));
  EXPECT_TRUE(mentions(result.output, "pack,pack_indexed,device,4096,wrong,"));
  EXPECT_FALSE(mentions(result.output, ",timed,"));
}

TEST_F(BenchGpu, SkipsWhatTheGpuRefusesAndSaysWhy) {
  const std::string table = output_of(quick_ + "--ops ipc,copy --sizes 4K", flawed("refusals"));
  EXPECT_TRUE(mentions(table, "skipped: no room for 4K bytes of pinned memory"));
  EXPECT_TRUE(mentions(table, "skipped: the GPU refuses to open"));
  EXPECT_TRUE(mentions(table, "skipped: in the second process: the GPU refuses to open"));
}

TEST_F(BenchGpu, NamesTheCellInWhichTheGpuFails) {
  const ProcessResult result = trimtab(quick_ + "--ops reduce -o out.txt", flawed("failure"));
  EXPECT_EQ(result.status, 1);
  EXPECT_TRUE(mentions(result.errors, "reduce sum_float on 4K bytes: the simulated GPU failed"));
  EXPECT_FALSE(std::filesystem::exists("out.txt"));
}

TEST_F(BenchGpu, RefusesBadUsage) {
  for (const auto& [arguments, complaint] : std::map<std::string, std::string>{
           {"--ops codek", "--ops: unknown GPU operation \"codek\"; did you mean"},
           {"--ops codec --memory host", "no case of codec uses that memory; use device"},
           {"--sizes 0", "--sizes: "},
           {"--format xml", "--format: "},
           {"-o missing/file", "missing/file"},
           {"-n 2", "--ranks does not apply"},
           {"--algorithms all", "--algorithms does not apply"},
           {"--table site.json", "--table does not apply"}}) {
    EXPECT_TRUE(mentions(complaint_of("bench gpu " + arguments), complaint));
  }
}

TEST_F(BenchGpu, SaysWhenThereIsNoGpu) {
  EXPECT_TRUE(mentions(complaint_of("bench gpu", {{"CUDA_VISIBLE_DEVICES", "-1"}}), "no GPU is usable: "));
}

}  // namespace
}  // namespace trimtab
