// The two ends of one message, as they talk over the wire.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/error.hpp"
#include "core/task.hpp"
#include "transport/wire.hpp"

namespace trimtab {

enum class End : std::uint8_t { sender, receiver };

class Line {
 public:
  // A sender numbers its conversations from 1. Each has a tag for either direction.
  Line(Wire& wire, int peer, int conversation, End own)
      : wire_{wire},
        out_{peer, 2 * conversation + (own == End::sender ? 0 : 1)},
        in_{peer, 2 * conversation + (own == End::sender ? 1 : 0)} {}

  [[nodiscard]] Route outward() const { return out_; }
  [[nodiscard]] Route inward() const { return in_; }

  Task send(Parcel parcel) {
    Posted posted{wire_};
    wire_.send(parcel, out_, posted);
    ++turn_;
    co_await posted.ended();
    check(posted);
  }

  // Overlapping steps may finish out of order. This lets their messages leave in the order of `turn`, which counts on
  // from next_turn().
  Task send_in_turn(std::size_t turn, Parcel parcel) {
    co_await Until{[&] { return turn_ == turn; }};
    co_await send(parcel);
  }
  [[nodiscard]] std::size_t next_turn() const { return turn_; }

  Task receive(Parcel parcel, std::size_t* bytes = nullptr) {
    Posted posted{wire_};
    wire_.receive(parcel, in_, posted);
    co_await posted.ended();
    check(posted);
    if (bytes != nullptr) *bytes = posted.bytes;
  }

 private:
  static void check(const Receipt& receipt) {
    if (receipt.error != 0) throw Error{Fault::environment, "MPI failed with error {}", receipt.error};
  }

  Wire& wire_;
  Route out_;
  Route in_;
  std::size_t turn_ = 0;
};

template <typename Note>
Parcel parcel_of(Note& note) {
  return {&note, sizeof note};
}

}  // namespace trimtab
