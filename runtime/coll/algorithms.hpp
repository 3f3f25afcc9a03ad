// Each of these is described at the top of its file. One function serves several operations where they differ only in
// which ranks have an input and an output.
#pragma once

#include "coll/call.hpp"
#include "core/task.hpp"
#include "transport/team.hpp"

namespace trimtab {

// inline.cpp
Task barrier_inline(Team& team, const Call& call);
Task bcast_inline(Team& team, const Call& call);
Task reduce_inline(Team& team, const Call& call);
Task allgather_inline(Team& team, const Call& call);
Task alltoall_inline(Team& team, const Call& call);

// gather_release.cpp
Task gather_release_flat(Team& team, const Call& call);
Task gather_release_tree(Team& team, const Call& call);

// chunks.cpp
Task reduce_direct(Team& team, const Call& call);
Task allgather_chunks(Team& team, const Call& call);
Task alltoall_chunks(Team& team, const Call& call);

// slices.cpp
Task reduce_slices(Team& team, const Call& call);

// eager.cpp
Task bcast_eager(Team& team, const Call& call);

// cma.cpp
Task bcast_cma(Team& team, const Call& call);
Task reduce_cma(Team& team, const Call& call);
Task allgather_cma(Team& team, const Call& call);
Task alltoall_cma(Team& team, const Call& call);

// ipc_kernels.cpp
Task ipc_leader(Team& team, const Call& call);
Task ipc_slices(Team& team, const Call& call);

}  // namespace trimtab
