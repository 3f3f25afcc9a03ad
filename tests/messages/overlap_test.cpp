#include "core/overlap.hpp"

#include <gtest/gtest.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

namespace trimtab {
namespace {

// Task 0 logs "a" when it starts and "A" when it ends, which it does once `released` has its letter.
class Overlap : public testing::Test {
 protected:
  Task lettered(std::size_t count, std::size_t depth) {
    return overlap(count, depth, [this](std::size_t index) { return one(static_cast<char>('a' + index), token_); });
  }

  // Returns what was logged as a result.
  std::string release(Task& all, const std::string& letters) {
    released_ += letters;
    advance(all);
    return std::exchange(log_, {});
  }

  char failing_ = 0;
  std::shared_ptr<int> token_ = std::make_shared<int>();  // each live task has a copy

 private:
  // NOLINTNEXTLINE(performance-unnecessary-value-param): the frame keeps it
  Task one(char letter, [[maybe_unused]] std::shared_ptr<int> copy) {
    log_ += letter;
    co_await Until{[&] { return released_.find(letter) != std::string::npos; }};
    if (letter == failing_) throw std::runtime_error{"failed"};
    log_ += static_cast<char>(letter - 'a' + 'A');
  }

  std::string released_;
  std::string log_;
};

TEST_F(Overlap, ATaskStartsOnlyWhenTheOneADepthBeforeHasEnded) {
  Task all = lettered(5, 2);
  EXPECT_EQ(release(all, ""), "ab");
  EXPECT_FALSE(advance(all));
  EXPECT_EQ(release(all, "b"), "B");
  EXPECT_EQ(release(all, "a"), "Acd");
  EXPECT_EQ(release(all, "ce"), "CeE");
  EXPECT_FALSE(all.done());
  EXPECT_EQ(release(all, "d"), "D");
  EXPECT_TRUE(all.done());
}

TEST_F(Overlap, TheDepthMayExceedTheCount) {
  Task none = lettered(0, 4);
  EXPECT_EQ(release(none, ""), "");
  EXPECT_TRUE(none.done());
  Task two = lettered(2, 4);
  EXPECT_EQ(release(two, "ab"), "aAbB");
  EXPECT_TRUE(two.done());
}

TEST_F(Overlap, AFailureIsThrownInItsTurnStartsNoMoreTasksAndDropsTheLaterOnes) {
  failing_ = 'b';
  Task all = lettered(9, 3);
  EXPECT_EQ(release(all, ""), "abc");
  EXPECT_EQ(release(all, "b"), "");
  EXPECT_FALSE(all.done());
  EXPECT_EQ(release(all, "a"), "A");
  ASSERT_TRUE(all.done());
  EXPECT_THROW(all.get(), std::runtime_error);
  EXPECT_EQ(token_.use_count(), 1);
}

TEST_F(Overlap, NoTaskFollowsOneThatFailsAtOnce) {
  failing_ = 'b';
  Task all = lettered(9, 3);
  EXPECT_EQ(release(all, "b"), "ab");
  EXPECT_EQ(release(all, "a"), "A");
  ASSERT_TRUE(all.done());
  EXPECT_THROW(all.get(), std::runtime_error);
}

}  // namespace
}  // namespace trimtab
