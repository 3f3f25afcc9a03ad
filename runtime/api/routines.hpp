// Programs repeat their collectives. For the last few blocking calls of each operation, a communicator keeps what came
// of reading the arguments and asking the table. Its peers cannot tell whether a rank goes by that.
#pragma once

#include <mpi.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "api/mpi_call.hpp"
#include "coll/entry.hpp"
#include "coll/policy.hpp"
#include "coll/request.hpp"

namespace trimtab {

// How to serve a call on pageable memory that needs no copies, by shared memory or by Open MPI.
class Routine {
 public:
  // `as_passed` is null unless the choice is Open MPI's collective.
  Routine(const MpiCall& call, const Request& request, const Call& made, const MpiCall* as_passed);
  Routine(const Routine&) = delete;
  Routine& operator=(const Routine&) = delete;
  ~Routine() = default;

  // Takes the buffers and the root of a call with the same key.
  void aim_at(const MpiCall& call) {
    if (call_.input != nullptr) {
      call_.input = reads_receive_ ? displace(call.receive, input_offset_) : displace(call.send, 0);
    }
    if (call_.output != nullptr) call_.output = displace(call.receive, 0);
    if (has_root(call.op)) call_.root = call.root;
  }
  // False also if the driver fails, which reading the call anew reports to all ranks.
  [[nodiscard]] bool is_on_host(Driver& driver) noexcept;

  [[nodiscard]] const Call& call() const { return call_; }
  // Null unless Open MPI serves it.
  const MpiCall* pass(const MpiCall& call) {
    if (!as_passed_) return nullptr;
    if (as_passed_->send != MPI_IN_PLACE) as_passed_->send = call.send;
    as_passed_->receive = call.receive;
    as_passed_->root = call.root;
    return &*as_passed_;
  }

  Facts facts;
  Outcome outcome;
  Task (*algorithm)(Team& team, const Call& call) = nullptr;

 private:
  Call call_;
  Reduction reduction_;
  Buffer input_;
  Buffer output_;
  bool reads_receive_;
  std::ptrdiff_t input_offset_;
  std::optional<MpiCall> as_passed_;
};

class Routines {
 public:
  // All that the reading of a call depends on, unless its blocks vary. Predefined handles never die, and no other has a
  // routine.
  struct Key {
    std::uint64_t plan = 0;
    MPI_Datatype send_type = nullptr;
    MPI_Datatype receive_type = nullptr;
    MPI_Op reduction = nullptr;
    int send_count = 0;
    int receive_count = 0;
    unsigned oddities = 0;  // a bit for each thing that matters about the root and the addresses

    bool operator==(const Key&) const = default;
  };

  struct Place {
    Key key;
    std::unique_ptr<Routine> routine;  // made only once a call has come twice
  };

  static bool may_cover(const MpiCall& call) { return !varies(call.op) && !call.to_neighbours; }

  static Key key_of(const MpiCall& call, const Plan& plan, const Group& group) {
    unsigned oddities = 0;
    for (const bool holds :
         {call.root == group.rank(), call.root < 0 || call.root >= group.size(), call.send == call.receive,
          call.send == nullptr, call.receive == nullptr, call.send == MPI_IN_PLACE, call.receive == MPI_IN_PLACE}) {
      oddities = 2 * oddities + (holds ? 1 : 0);
    }
    return {plan.serial(),   call.send_type,     call.receive_type, call.reduction,
            call.send_count, call.receive_count, oddities};
  }

  // Null for a call that is new, which then takes the place of the oldest.
  Place* find(Operation op, const Key& key) {
    if (const std::unique_ptr<Recent>& recent = by_operation_[static_cast<std::size_t>(op)]) {
      for (Place& place : recent->places) {
        if (place.key == key) return &place;
      }
    }
    add(op, key);
    return nullptr;
  }

 private:
  struct Recent {
    std::array<Place, 8> places;
    std::size_t added = 0;
  };

  void add(Operation op, const Key& key);

  std::array<std::unique_ptr<Recent>, collectives.size()> by_operation_;
};

}  // namespace trimtab
