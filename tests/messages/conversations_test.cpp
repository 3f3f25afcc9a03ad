#include "api/p2p/conversations.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace trimtab {
namespace {

// Its receives end when the test says so.
class IdleWire final : public Wire {
 public:
  void send(const Parcel& /*parcel*/, Route /*route*/, Receipt& /*receipt*/) override { ADD_FAILURE() << "it sent"; }
  void receive(const Parcel& /*parcel*/, Route route, Receipt& receipt) override {
    receipt.pending = true;
    routes.push_back(route);
    receipts.push_back(&receipt);
  }
  void abandon(Receipt& /*receipt*/) noexcept override { ++abandoned; }

  std::vector<Route> routes;
  std::vector<Receipt*> receipts;
  int abandoned = 0;
};

// Each is given back before the next is taken.
std::vector<int> next_numbers(Conversations& all, std::size_t count) {
  std::vector<int> numbers(count);
  for (int& number : numbers) number = Conversations::Number{all}.value();
  return numbers;
}

TEST(Conversations, NumbersComeRoundAgainButForThoseInUse) {
  IdleWire wire;
  Conversations all{wire, 3};
  EXPECT_EQ(next_numbers(all, 4), (std::vector{1, 2, 3, 1}));
  {
    const Conversations::Number held{all};
    EXPECT_EQ(held.value(), 2);
    EXPECT_EQ(next_numbers(all, 4), (std::vector{3, 1, 3, 1}));
  }
  EXPECT_EQ(next_numbers(all, 3), (std::vector{2, 3, 1}));
}

TEST(Conversations, ANumberLingersUntilItsReceiverHasSpoken) {
  IdleWire wire;
  Conversations all{wire, 3};
  Conversations::Number{all}.keep_until_released(7);
  ASSERT_EQ(wire.routes.size(), 1U);
  EXPECT_EQ(wire.routes[0].peer, 7);
  EXPECT_EQ(wire.routes[0].tag, (Line{wire, 0, 1, End::receiver}.outward().tag));
  EXPECT_EQ(next_numbers(all, 4), (std::vector{2, 3, 2, 3}));

  wire.receipts[0]->pending = false;
  EXPECT_EQ(next_numbers(all, 3), (std::vector{1, 2, 3}));
}

TEST(Conversations, SilentReceiversHoldUpNoOtherNumberAndAreAbandonedAtTheEnd) {
  IdleWire wire;
  {
    Conversations all{wire, 5};
    for (int peer = 0; peer < 4; ++peer) Conversations::Number{all}.keep_until_released(peer);
    EXPECT_EQ(next_numbers(all, 2), (std::vector{5, 5}));
    wire.receipts[2]->pending = false;
    next_numbers(all, 2);  // they are looked at a few at a time
    const Conversations::Number one{all};
    const Conversations::Number other{all};
    EXPECT_EQ(std::min(one.value(), other.value()), 3);
    EXPECT_EQ(std::max(one.value(), other.value()), 5);
  }
  EXPECT_EQ(wire.abandoned, 3);
}

TEST(Conversations, RunningOutOfNumbersStopsTheProcess) {
  IdleWire wire;
  Conversations all{wire, 1};
  const Conversations::Number only{all};
  EXPECT_DEATH(next_numbers(all, 1), "fewer messages are under way than there are tags");
}

}  // namespace
}  // namespace trimtab
