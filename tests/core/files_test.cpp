#include "core/files.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "core/descriptor.hpp"
#include "tests/support/bad_input.hpp"
#include "tests/support/sandbox.hpp"

namespace trimtab {
namespace {

namespace fs = std::filesystem;

class Files : public testing::Test {
 protected:
  ScratchDirectory scratch_;
};

TEST_F(Files, AreReadUpToTheLimitAndRefusedPastIt) {
  const std::string content(128 * kibibyte, '\0');
  const std::string file = scratch_.write("large", content);
  EXPECT_EQ(read_file(file, content.size()), content);
  EXPECT_TRUE(mentions(refusal([&] { read_file(file, content.size() - 1); }), file + ": larger than the limit"));
}

TEST_F(Files, ThatCannotBeReadAreNamedWithTheCause) {
  EXPECT_TRUE(mentions(refusal([&] { read_file(scratch_ / "absent", 1); }), "absent: cannot read: No such file"));
  EXPECT_TRUE(mentions(refusal([&] { read_file(scratch_.path(), 1); }), "Is a directory"));
}

TEST_F(Files, ThatCannotBeWrittenAreNamedWithTheCause) {
  EXPECT_TRUE(mentions(refusal([&] { check_writable(scratch_ / "no/t"); }), "no/t: cannot write: No such file"));
  EXPECT_TRUE(mentions(refusal([&] { write_file(scratch_.path(), "x"); }), "Is a directory"));
}

TEST_F(Files, KeepTheirPermissionsAndLinksWhenReplaced) {
  const std::string file = scratch_.write("table", "a longer, older text");
  const fs::perms permissions = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_read;
  fs::permissions(file, permissions);
  fs::create_symlink(file, scratch_ / "link");
  write_file(scratch_ / "link", "new");
  EXPECT_EQ(scratch_.read("table"), "new");
  EXPECT_EQ(fs::status(file).permissions(), permissions);
  EXPECT_TRUE(fs::is_symlink(scratch_ / "link"));
  EXPECT_EQ(scratch_.entries(), 2);
}

TEST_F(Files, KeepTheirOldContentWhenAWriteFailsHalfway) {
  const std::string file = scratch_.write("table", "old");
  rlimit original{};
  ::getrlimit(RLIMIT_FSIZE, &original);
  const rlimit tight{10, original.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &tight);
  const std::string message = refusal([&] { write_file(file, std::string(100, 'x')); });
  ::setrlimit(RLIMIT_FSIZE, &original);
  std::signal(SIGXFSZ, handler);

  EXPECT_TRUE(mentions(message, "cannot write: File too large"));
  EXPECT_EQ(scratch_.read("table"), "old");
  EXPECT_EQ(scratch_.entries(), 1);
}

TEST_F(Files, AreNotCreatedByCheckingThatTheyCanBe) {
  check_writable(scratch_ / "table");
  EXPECT_EQ(scratch_.entries(), 0);
}

TEST_F(Files, ThatArePipesAreWrittenInPlace) {
  const std::string pipe = scratch_ / "pipe";
  ASSERT_EQ(::mkfifo(pipe.c_str(), S_IRWXU), 0);
  const Descriptor reader{::open(pipe.c_str(), O_RDONLY | O_NONBLOCK)};
  write_file(pipe, "text");
  std::string received(4, ' ');
  EXPECT_EQ(::read(reader.get(), received.data(), received.size()), 4);
  EXPECT_EQ(received, "text");
  EXPECT_TRUE(fs::is_fifo(pipe));
}

}  // namespace
}  // namespace trimtab
