#include "api/native_call.hpp"

#include <optional>

#include "api/as_bytes.hpp"
#include "api/open_mpi.hpp"
#include "api/reductions.hpp"
#include "datatype/staged.hpp"

namespace trimtab {
namespace {

bool out_of_reach(const Buffer& buffer) { return buffer && !cpu_can_access(buffer.location.kind); }

Task pass_on(const MpiCall& call) {
  check_mpi(call_open_mpi(call));
  co_return;
}

}  // namespace

Task NativeCall::run(bool with_own_loop) {
  const bool as_is = !with_own_loop && call_.op != Operation::bcast && !out_of_reach(request_.input) &&
                     !out_of_reach(request_.output) && (!request_.in_place || call_.send == MPI_IN_PLACE);
  return as_is ? pass_on(call_) : run_adapted(with_own_loop);
}

Task NativeCall::run_adapted(bool with_own_loop) {
  MpiCall call = call_;
  const bool is_bcast = call.op == Operation::bcast;
  // An operation must see elements as their datatype lays them out. Moved data only needs its bytes in order.
  const Arrangement arrangement = reduces(call.op) ? Arrangement::mirrored : Arrangement::packed;

  std::optional<Staged> send;
  std::optional<AsBytes> send_bytes;
  if (request_.in_place) {
    call.send = MPI_IN_PLACE;
  } else if (!is_bcast && out_of_reach(request_.input)) {
    send = Staged::on_host(request_.input, arrangement, pool_);
    call.send = send->data();
    if (!reduces(call.op)) send_bytes.emplace(*request_.input.layout, call.send_count, call.send_type);
    co_await send->load();
  }

  // Open MPI cuts a broadcast into segments by elements, which goes wrong when the ranks' datatypes differ.
  const Buffer& received = is_bcast && request_.input ? request_.input : request_.output;
  const bool needs_bytes = is_bcast && received && !comm_.has_strangers;
  std::optional<Staged> receive;
  std::optional<AsBytes> receive_bytes;
  if (out_of_reach(received) || (needs_bytes && !received.is_dense())) {
    receive = Staged::on_host(received, arrangement, pool_);
    if (request_.in_place || !request_.output) co_await receive->load();
  }
  if (receive || needs_bytes) {
    call.receive = receive ? receive->data() : received.first_byte();
    if (!reduces(call.op)) receive_bytes.emplace(*received.layout, call.receive_count, call.receive_type);
  }

  std::optional<LoopOperation> loop;
  if (with_own_loop) call.reduction = loop.emplace(*request_.reduction->arithmetic).get();
  check_mpi(call_open_mpi(call));
  if (receive && request_.output) co_await receive->store();
}

}  // namespace trimtab
