#include "bench/plain/stopwatch.hpp"

#include <gtest/gtest.h>

namespace {

// How many calls the stopwatch makes on a cell with that many roots.
int calls_made(double cap_seconds, int roots) {
  plain::Stopwatch stopwatch{cap_seconds};
  int calls = 0;
  stopwatch.microseconds(nullptr, [&] { ++calls; }, roots);
  stopwatch.close();
  return calls;
}

TEST(PlainStopwatch, GivesEveryRootATurnHoweverShortTheCap) {
  EXPECT_EQ(calls_made(1e-12, 1), 1);
  EXPECT_EQ(calls_made(1e-12, 13), 13);
}

TEST(PlainStopwatch, GrowsItsBatchesByWholeRoundsOfRoots) {
  for (const int roots : {13, 601}) EXPECT_EQ(calls_made(0.05, roots) % roots, 0) << roots;
}

}  // namespace
