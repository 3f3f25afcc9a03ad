// Keeps the sends to one peer in call order, though some must wait for a copy before Open MPI gets them.
#pragma once

#include <mpi.h>

#include <atomic>
#include <cstdint>
#include <list>
#include <map>
#include <utility>

#include "core/task.hpp"

namespace trimtab {

class Outbox {
 public:
  class Place;

  // Needs no lock: a thread sees its own earlier sends, and MPI orders no others.
  [[nodiscard]] bool empty() const { return places_.load(std::memory_order_acquire) == 0; }

 private:
  using Queues = std::map<std::pair<MPI_Comm, int>, std::list<const Place*>>;

  Queues queues_;
  std::atomic<int> places_ = 0;  // its release decrement follows the send's being posted
};

class Outbox::Place {
 public:
  Place(Outbox& outbox, MPI_Comm comm, int peer)
      : outbox_{&outbox},
        queue_{outbox.queues_.try_emplace({comm, peer}).first},
        entry_{queue_->second.insert(queue_->second.end(), this)} {
    outbox.places_.fetch_add(1, std::memory_order_relaxed);
  }
  Place(const Place&) = delete;
  Place& operator=(const Place&) = delete;
  ~Place() { leave(); }

  [[nodiscard]] auto turn() const {
    return Until{[this] { return queue_->second.front() == this; }};
  }

  void leave() {
    if (outbox_ == nullptr) return;
    queue_->second.erase(entry_);
    if (queue_->second.empty()) outbox_->queues_.erase(queue_);
    std::exchange(outbox_, nullptr)->places_.fetch_sub(1, std::memory_order_release);
  }

 private:
  Outbox* outbox_;
  Queues::iterator queue_;
  std::list<const Place*>::iterator entry_;
};

}  // namespace trimtab
