// The numbers that tell a sender's announced messages apart. They are tags, so they run out and come round again, and
// one must not be given out while either end may still use it.
#pragma once

#include <list>
#include <unordered_set>

#include "core/error.hpp"
#include "p2p/line.hpp"
#include "transport/wire.hpp"

namespace trimtab {

class Conversations {
 public:
  Conversations(Wire& wire, int largest_number) : wire_{wire}, largest_number_{largest_number} {}

  // In use while it lives.
  class Number {
   public:
    explicit Number(Conversations& all) : all_{all}, value_{all.take()} {}
    Number(const Number&) = delete;
    Number& operator=(const Number&) = delete;
    ~Number() {
      if (!lingers_) all_.in_use_.erase(value_);
    }

    [[nodiscard]] int value() const { return value_; }

    // For a send that ends without having heard from its receiver: keeps the number until that one says a last word.
    void keep_until_released(int peer) {
      Lingering& entry = all_.lingering_.emplace_back(all_.wire_, value_);
      all_.wire_.receive({}, Line{all_.wire_, peer, value_, End::sender}.inward(), entry.release);
      lingers_ = true;
    }

   private:
    Conversations& all_;
    int value_;
    bool lingers_ = false;
  };

 private:
  struct Lingering {
    Lingering(Wire& wire, int own_number) : release{wire}, number{own_number} {}
    Posted release;
    int number;
  };

  int take() {
    // Two at a time keeps up with any rate at which they are added.
    for (int turn = 0; turn < 2 && !lingering_.empty(); ++turn) {
      if (lingering_.front().release.pending) {
        lingering_.splice(lingering_.end(), lingering_, lingering_.begin());
      } else {
        in_use_.erase(lingering_.front().number);
        lingering_.pop_front();
      }
    }
    ensure(in_use_.size() < static_cast<std::size_t>(largest_number_),
           "fewer messages are under way than there are tags");
    do {
      last_ = last_ % largest_number_ + 1;
    } while (!in_use_.insert(last_).second);
    return last_;
  }

  Wire& wire_;
  int largest_number_;
  int last_ = 0;
  std::unordered_set<int> in_use_;
  std::list<Lingering> lingering_;
};

}  // namespace trimtab
