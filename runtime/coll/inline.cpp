// The payload travels in the cache line of the flag that announces it, and the lines right after. One step: each rank
// writes once and reads whom it needs, so a rank that needs nobody does not wait.
#include "coll/algorithms.hpp"

namespace trimtab {

Task barrier_inline(Team& team, const Call& /*call*/) {
  team.signal(1);
  co_await team.wait_all(1);
}

Task bcast_inline(Team& team, const Call& call) {
  if (team.rank() == call.root) {
    copy_bytes(team.buffer(), call.input, call.bytes);
    team.signal(1);
  } else {
    co_await team.wait(call.root, 1);
    copy_bytes(call.output, team.buffer(call.root), call.bytes);
  }
}

Task reduce_inline(Team& team, const Call& call) {
  copy_bytes(team.buffer(), call.input, call.bytes);
  team.signal(1);
  if (call.output == nullptr) co_return;
  co_await team.wait_all(1);
  call.reduction->fold(team.buffers(0), call.output, call.bytes);
}

Task allgather_inline(Team& team, const Call& call) {
  copy_bytes(team.buffer(), call.input, call.bytes);
  team.signal(1);
  co_await team.wait_all(1);
  for (int peer = 0; peer < team.size(); ++peer) {
    copy_bytes(call.output + peer * call.bytes, team.buffer(peer), call.bytes);
  }
}

Task alltoall_inline(Team& team, const Call& call) {
  copy_bytes(team.buffer(), call.input, team.size() * call.bytes);
  team.signal(1);
  co_await team.wait_all(1);
  const auto blocks = team.buffers(team.rank() * call.bytes);
  for (const std::byte* block : blocks) __builtin_prefetch(block);
  for (int peer = 0; peer < team.size(); ++peer) copy_bytes(call.output + peer * call.bytes, blocks[peer], call.bytes);
}

}  // namespace trimtab
