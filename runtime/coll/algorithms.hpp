// The algorithms within a node. Each is described at the top of its file. One function serves several operations where
// they differ only in which blocks flow between which ranks.
#pragma once

#include "coll/call.hpp"
#include "core/task.hpp"
#include "transport/team.hpp"

namespace trimtab {

// inline.cpp
Task barrier_inline(Team& team, const Call& call);
Task exchange_inline(Team& team, const Call& call);

// gather_release.cpp
Task gather_release_flat(Team& team, const Call& call);
Task gather_release_tree(Team& team, const Call& call);

// chunks.cpp
Task exchange_chunks(Team& team, const Call& call);

// slices.cpp
Task reduce_slices(Team& team, const Call& call);

// chain.cpp
constexpr std::size_t chain_lag(int ranks) { return static_cast<std::size_t>(ranks) * 3 / 2; }
constexpr std::size_t chain_places(int ranks) { return 2 * chain_lag(ranks) + 2; }
Task reduce_chain(Team& team, const Call& call);

// eager.cpp
Task spread_eagerly(Team& team, const Call& call);

// streams.cpp
inline constexpr std::size_t stream_payload_bytes = inline_bytes - sizeof(std::size_t);
Task collect_eagerly(Team& team, const Call& call);
Task scan_chain(Team& team, const Call& call);

// cma.cpp
Task bcast_cma(Team& team, const Call& call);
Task reduce_cma(Team& team, const Call& call);
Task pull_cma(Team& team, const Call& call);
Task push_cma(Team& team, const Call& call);
Task gather_cma(Team& team, const Call& call);

// ipc_kernels.cpp
Task ipc_leader(Team& team, const Call& call);
Task ipc_fan_out(Team& team, const Call& call);
Task ipc_slices(Team& team, const Call& call);

// ipc_blocks.cpp
Task ipc_blocks(Team& team, const Call& call);

}  // namespace trimtab
