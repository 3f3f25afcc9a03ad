#include "bench/plain/stopwatch.hpp"

#include <gtest/gtest.h>

namespace {

constexpr int roots = 13;

TEST(PlainStopwatch, GivesEveryRootATurnHoweverShortTheCapAndReportsOneCall) {
  constexpr double call_us = 200;
  plain::Stopwatch stopwatch{1e-12};
  int calls = 0;
  const auto call = [&] {
    ++calls;
    for (const double end = MPI_Wtime() + call_us * 1e-6; MPI_Wtime() < end;) {
    }
  };
  const double start = MPI_Wtime();
  const double reported_us = stopwatch.microseconds(nullptr, call, roots);
  const double elapsed_us = (MPI_Wtime() - start) * 1e6;
  stopwatch.close();
  EXPECT_EQ(calls, roots);
  EXPECT_GE(reported_us, 0.99 * call_us);
  EXPECT_LE(reported_us, elapsed_us / roots);
}

TEST(PlainStopwatch, GrowsItsBatchesByWholeRoundsOfRoots) {
  plain::Stopwatch stopwatch{3600};
  int calls = 0;
  stopwatch.microseconds(nullptr, [&] { ++calls; }, roots);
  stopwatch.close();
  EXPECT_GT(calls, 100 * roots);
  EXPECT_EQ(calls % roots, 0);
}

}  // namespace
