#pragma once

#include <mpi.h>

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>

#include "api/collectives.hpp"
#include "api/communicators.hpp"
#include "api/component_log.hpp"
#include "api/direct_wire.hpp"
#include "api/mpi_call.hpp"
#include "api/mpi_offload.hpp"
#include "api/point_to_point.hpp"
#include "api/statistics.hpp"
#include "api/world.hpp"
#include "coll/policy.hpp"
#include "core/settings.hpp"
#include "memory/device.hpp"
#include "memory/pool.hpp"
#include "transport/ipc.hpp"

namespace trimtab {

class Files;
class OneSided;
class Streams;

// Everything that trimtab keeps for one process. The library makes one in MPI_Init; the benchmark makes its own.
// It must be destroyed before MPI is finalised.
class Runtime {
 public:
  // Collective over MPI_COMM_WORLD. `driver` is null in a process that cannot see a GPU, and must outlive this.
  // Settings::table and Settings::force play no part: they are in `policy`.
  Runtime(const Settings& settings, Policy policy, Driver* driver);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  // Makes a collective call, by `plan` if one is given. Throws Error. Only a blocking one has its outcome yet; that of
  // the last other one that was given a plan is in last_outcome() once it has ended.
  Outcome run(const MpiCall& call, const Plan* plan = nullptr);
  [[nodiscard]] const Outcome& last_outcome() const { return collectives_.last_outcome; }
  Requests& requests() { return *requests_; }

  void make_way_for_duplicating(MPI_Comm comm) { make_way_for_duplication(collectives_, communicators_->find(comm)); }
  Shape shape(MPI_Comm comm) { return communicators_->find(comm).group->shape(); }

  // Null in a job that sees no GPU, whose messages are Open MPI's alone.
  PointToPoint* point_to_point() { return point_to_point_ ? &*point_to_point_ : nullptr; }
  // Likewise, for windows and files.
  OneSided* one_sided() { return one_sided_.get(); }
  Files* files() { return files_.get(); }

  // It is made by the first call, and until then the second gives null.
  Streams& streams();
  [[nodiscard]] Streams* streams_in_use() const { return streams_in_use_.load(std::memory_order_acquire); }

  // Collective over MPI_COMM_WORLD, before MPI ends: sees the work of freed requests through.
  void drain();
  // Collective over MPI_COMM_WORLD. Prints nothing unless a rank's settings asked for statistics.
  void report_statistics() const;

  [[nodiscard]] const World& world() const { return world_; }
  CollectiveServices& collectives() { return collectives_; }
  // Before a communicator is freed or disconnected: awaits the work on it that the application cannot know of.
  void end_unowned_holds(MPI_Comm comm);
  // Returns MPI's status. The attribute callbacks run now even if the handle is held, as they may be collective, or
  // free the request that holds it.
  int free_communicator(MPI_Comm* comm);

  Handles& handles() { return handles_; }
  Communicators& communicators() { return *communicators_; }

 private:
  std::unique_ptr<Driver> following_driver_;
  World world_;
  Pool pool_;
  std::optional<Ipc> ipc_;
  std::unique_ptr<Nccl> nccl_;
  DirectWire wire_;
  Addresses addresses_;
  std::vector<Site> sites_;
  Resources resources_;
  std::optional<ComponentLog> components_;
  std::optional<MpiOffload> offload_;
  Handles handles_;
  Engine engine_;
  std::unique_ptr<Requests> requests_;
  std::optional<Statistics> statistics_;
  CollectiveServices collectives_;
  std::optional<Communicators> communicators_;
  std::optional<PointToPoint> point_to_point_;
  std::unique_ptr<OneSided> one_sided_;
  std::unique_ptr<Files> files_;
  std::function<std::unique_ptr<Streams>()> make_streams_;
  std::once_flag streams_made_;
  std::unique_ptr<Streams> streams_;
  std::atomic<Streams*> streams_in_use_ = nullptr;  // its release store follows the construction
};

}  // namespace trimtab
