#pragma once

#include <mpi.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "api/backstops.hpp"
#include "api/job_line.hpp"
#include "api/peers.hpp"
#include "api/routines.hpp"
#include "api/world.hpp"
#include "coll/group.hpp"
#include "coll/policy.hpp"

namespace trimtab {

// What a program has told a communicator to go by. It never changes.
struct Directive {
  std::uint64_t table_hash = 0;  // 0 for the job's table
  std::string forced;            // over what the job forces, in one fixed spelling
  Policy policy;
  const Directive* unforced = nullptr;  // with the same table
};

// Calls that do not block share it, as it may be freed before they end.
struct Communicator : std::enable_shared_from_this<Communicator> {
  MPI_Comm handle = MPI_COMM_NULL;
  int rank = 0;
  int peers = 0;  // the ranks that data is exchanged with: the remote group's, if `is_inter`
  int local_size = 0;
  bool is_inter = false;
  bool has_strangers = false;              // processes of another job, which may not be running trimtab
  bool is_served = false;                  // else only Open MPI's collectives will do
  bool is_introduced = false;              // opening its group has begun
  bool has_been_duplicated_later = false;  // by MPI_Comm_idup
  std::weak_ptr<void> unowned_opening;     // lives while its group is being opened, and no request stands for that
  JobLine line;                            // of the jobs that take turns on its group
  std::unique_ptr<Group> group;
  const Plan* plan = nullptr;  // for the calls to come; it lasts as long as the runtime
  Routines routines;
  std::shared_ptr<Peers> correspondents;
  const Directive* directive = nullptr;    // null for the job's
  std::string asserted_memory;             // the program's mpi_assert_memory_alloc_kinds
  std::atomic<bool> is_host_only = false;  // by that; it orders nothing

  // Whom to ask where a buffer is; null for host memory.
  [[nodiscard]] Driver* locator(Driver* driver) const {
    return driver != nullptr && !is_host_only.load(std::memory_order_relaxed) ? driver : nullptr;
  }
};

// Per-communicator state, kept as an attribute so that it dies with the communicator however that is freed.
class Communicators {
 public:
  Communicators(World& world, const Resources& resources, Policy policy);
  Communicators(const Communicators&) = delete;
  Communicators& operator=(const Communicators&) = delete;
  ~Communicators();

  // Never communicates.
  Communicator& find(MPI_Comm comm);
  // Null for a communicator that find() has not been asked about.
  std::shared_ptr<Peers> correspondents_of(MPI_Comm comm);

  // For the calls to come. All ranks must do the same between the same two collectives. `directive` must outlive this.
  void steer(Communicator& comm, const Directive& directive);
  // Gives a communicator that has just been made the table of its parent. One of MPI_Comm_idup `is_pending`.
  void bequeath(MPI_Comm parent, MPI_Comm made, bool is_pending);
  // Before a communicator is freed.
  void disinherit(MPI_Comm comm);

  void assert_memory(Communicator& comm, std::string kinds, bool is_host_only);
  // Communicator::locator, for calls that have no other need to find it. `comm` may be none.
  Driver* locator(MPI_Comm comm, Driver* driver) {
    if (!any_is_host_only_.load(std::memory_order_relaxed)) [[likely]] {
      return driver;
    }
    return comm != nullptr && comm != MPI_COMM_NULL ? find(comm).locator(driver) : driver;
  }

  [[nodiscard]] const Policy& policy() const { return policy_; }

  // Calls `free_function`. Attribute callbacks that run meanwhile may still call collectives: all ranks then use Open
  // MPI's, whatever the order of their attributes.
  static int free(MPI_Comm* comm, int (*free_function)(MPI_Comm*));
  // Runs those callbacks for a communicator that has to be freed later. Its state stays. Returns MPI's status.
  int delete_attributes(MPI_Comm comm);
  // For a communicator that has just been made.
  void greet(MPI_Comm made) const { backstops_.give_to(made); }

 private:
  std::shared_ptr<Communicator> describe(MPI_Comm comm);
  Communicator& look_up(MPI_Comm comm);
  void forget(MPI_Comm comm);
  // Both need `mutex_`.
  const Plan* plan_for(const Policy& policy, const Shape& shape);
  void adopt(Communicator& comm, const Directive& directive);

  World& world_;
  const Resources& resources_;
  Policy policy_;
  Backstops backstops_;
  int key_ = MPI_KEYVAL_INVALID;
  std::mutex first_use_mutex_;
  std::mutex mutex_;
  // These two spare other jobs a look-up, and order nothing.
  std::atomic<bool> any_has_table_ = false;
  std::atomic<bool> any_is_host_only_ = false;
  std::map<std::pair<const Policy*, Shape>, Plan> plans_;
  std::map<MPI_Comm, const Directive*> heirs_;  // duplicates that could not be used yet
  std::map<MPI_Comm, std::shared_ptr<Communicator>> states_;
};

}  // namespace trimtab
