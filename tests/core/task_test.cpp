#include "core/task.hpp"

#include <gtest/gtest.h>

#include <memory>
#include <stdexcept>
#include <string>

namespace trimtab {
namespace {

void step_until_blocked(Task& task) {
  while (!task.done() && task.step()) {
  }
}

Task log_around_wait(std::string& log, const bool& ready) {
  log += "(";
  co_await Until{[&] { return ready; }};
  log += ")";
}

Task log_around_subtask(std::string& log, const bool& ready) {
  log += "[";
  co_await log_around_wait(log, ready);
  log += "]";
}

TEST(Tasks, StartWhenSteppedAndWaitForTheirCondition) {
  std::string log;
  bool ready = false;
  Task task = log_around_subtask(log, ready);
  EXPECT_EQ(log, "");
  step_until_blocked(task);
  EXPECT_EQ(log, "[(");
  EXPECT_FALSE(task.done());

  ready = true;
  Task moved = std::move(task);
  step_until_blocked(moved);
  EXPECT_EQ(log, "[()]");
  EXPECT_TRUE(moved.done());
}

Task wait_for_failure() {
  co_await Until{[]() -> bool { throw std::runtime_error{"lost"}; }};
}

Task pass_failure_on(bool& continued) {
  co_await wait_for_failure();
  continued = true;
}

TEST(Tasks, PassAConditionsExceptionToTheirOwner) {
  bool continued = false;
  Task task = pass_failure_on(continued);
  step_until_blocked(task);
  ASSERT_TRUE(task.done());
  EXPECT_THROW(task.get(), std::runtime_error);
  EXPECT_FALSE(continued);
}

Task count_levels(int levels, int& count) {
  if (levels > 1) co_await count_levels(levels - 1, count);
  ++count;
}

TEST(Tasks, NestDeeperThanTheMachinesStackWouldAllow) {
  constexpr int levels = 200'000;
  int count = 0;
  Task task = count_levels(levels, count);
  step_until_blocked(task);
  EXPECT_EQ(count, levels);
}

Task hold_for_ever(std::shared_ptr<int> resource) {
  co_await Until{[&] { return resource == nullptr; }};
}

Task hold_in_subtask(const std::shared_ptr<int>& resource) { co_await hold_for_ever(resource); }

TEST(Tasks, ReleaseWhatTheirSubtasksHoldWhenAbandoned) {
  const auto resource = std::make_shared<int>();
  {
    Task task = hold_in_subtask(resource);
    step_until_blocked(task);
    EXPECT_EQ(resource.use_count(), 2);
  }
  EXPECT_EQ(resource.use_count(), 1);
}

}  // namespace
}  // namespace trimtab
