// Where a collective that does not block takes place, and the work of setting that up.
#pragma once

#include <memory>
#include <optional>

#include "api/collectives.hpp"
#include "api/introduction.hpp"

namespace trimtab {

// Keeps a communicator's state for a call, and opens the group that the call runs on. A persistent request has a group
// of its own, because ranks may start those in different orders.
class Venue {
 public:
  Venue(CollectiveServices& services, Communicator& comm) : services_{services}, comm_{comm.shared_from_this()} {}
  Venue(const Venue&) = delete;
  Venue& operator=(const Venue&) = delete;
  ~Venue();

  // Within the application's call. If it returns true, open() must then be run, before any call on the group.
  bool enter(Form form);
  Task open();
  [[nodiscard]] bool is_open() const { return !introduction_ && !turn_; }

  // Open MPI crashes if a communicator is freed under one of its non-blocking collectives. A hold puts that off.
  [[nodiscard]] std::optional<Holds<MPI_Comm>::Hold> hold_while_opening() const;
  // Sets Communicator::unowned_opening, if there is such a hold, until the returned task has run or is dropped. That
  // passes on `turn`.
  [[nodiscard]] Task mark_opening(std::optional<Group::Turn> turn = {}) const;

  [[nodiscard]] const Communicator& comm() const { return *comm_; }
  // For a job that has just taken a turn on the communicator's group, and can do nothing until that has come.
  [[nodiscard]] JobLine& line() const { return comm_->line; }
  [[nodiscard]] Group& group() const { return own_group_ ? *own_group_ : *comm_->group; }
  [[nodiscard]] int raise(const Failure& failure) const {
    return services_.handles.raise(comm_->handle, *comm_->correspondents, failure);
  }

 private:
  CollectiveServices& services_;
  std::shared_ptr<Communicator> comm_;
  std::optional<Introduction> introduction_;
  std::unique_ptr<Group> own_group_;
  std::optional<Group::Turn> turn_;  // on the communicator's group, for the cards of the own one
};

class CollectiveWork final : public Work {
 public:
  CollectiveWork(Engine& engine, std::shared_ptr<Venue> venue, Task task, JobLine* line)
      : engine_{engine},
        hold_{venue->hold_while_opening()},
        venue_{std::move(venue)},
        task_{std::move(task)},
        line_{line} {}

  void start() override { engine_.start(std::move(task_), *this, line_); }
  [[nodiscard]] int raise() const override { return venue_->raise(failure); }
  [[nodiscard]] bool is_collective() const override { return true; }
  void write_status(MPI_Status* status) const override {
    *status = {};
    status->MPI_SOURCE = MPI_ANY_SOURCE;
    status->MPI_TAG = MPI_ANY_TAG;
  }

 private:
  Engine& engine_;
  std::optional<Holds<MPI_Comm>::Hold> hold_;
  std::shared_ptr<Venue> venue_;
  Task task_;
  JobLine* line_;
};

// Opens a venue that has been entered, and then runs `then`. No request stands for that.
void open_in_background(CollectiveServices& services, const std::shared_ptr<Venue>& venue, Task then,
                        JobLine* line = nullptr);

}  // namespace trimtab
