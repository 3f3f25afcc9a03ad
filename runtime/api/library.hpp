// The state of libtrimtab.so, behind its entry points. No exception leaves these functions.
#pragma once

#include <mpi.h>

#include "api/mpi_call.hpp"

namespace trimtab {
class Files;
class OneSided;
class PointToPoint;
class Profiler;
class Requests;
class Steering;
class Streams;
struct Settings;
}  // namespace trimtab

namespace trimtab::library {

// Before MPI's own initialisation, whose variables this may set. Whether that must ask for MPI_THREAD_MULTIPLE.
bool prepare() noexcept;

// Follows MPI's own initialisation, and passes its status on. Bad input ends the job with exit status 2.
int start(int init_status) noexcept;

// MPI's own finalisation, which stops the library on its way.
int finish() noexcept;

// Before start, after MPI_Finalize has begun to take MPI down, and when disabled, these go straight to Open MPI.
int collective(const MpiCall& call) noexcept;
// Null then, and in a job that sees no GPU.
PointToPoint* point_to_point() noexcept;
OneSided* one_sided() noexcept;
Files* files() noexcept;
// Null then, and until trimtab has made a request.
Requests* own_requests() noexcept;

// Null then.
Steering* steering() noexcept;
// Those that MPI_Init has settled on; null before it.
const Settings* settings() noexcept;

// Throws then.
Streams& streams();

// Null then, and unless the job is profiled. It is a variable so that other jobs pay one branch for it.
[[gnu::visibility("hidden")]] extern constinit Profiler* profiler;

// Both pass on the status of the call that has made `*comm`; the second is for one that does not block. `parent`, whose
// table it gets, is MPI_COMM_NULL unless all its ranks name the same.
int after_creating(int status, MPI_Comm parent, const MPI_Comm* comm) noexcept;
int after_duplicating_later(int status, MPI_Comm parent, const MPI_Comm* comm) noexcept;
// The same, last of all, for a duplicate by a blocking call. It gets the streams of `parent`.
int pass_streams_on(int status, MPI_Comm parent, const MPI_Comm* comm) noexcept;
// Instead of those, for one that has no parent and may hold processes of another job.
int after_connecting(int status, const MPI_Comm* comm) noexcept;

// Duplicating walks a communicator's attributes, and runs callbacks that may call its first collective. Open MPI loses
// attributes if one is added meanwhile, so this adds trimtab's beforehand.
void before_duplicating(MPI_Comm comm, Form form) noexcept;
// Before a call in which Open MPI sends under a tag of the program's. That must not overtake the sends that have been
// started, or a peer's probe for one of them would take it along.
void before_messages_of_open_mpis() noexcept;

int free_communicator(MPI_Comm* comm) noexcept;
int disconnect_communicator(MPI_Comm* comm) noexcept;
int free_datatype(MPI_Datatype* type) noexcept;
int free_operation(MPI_Op* op) noexcept;

}  // namespace trimtab::library
