// The protocols that copy once, from buffer to buffer.
#include "core/descriptor.hpp"
#include "p2p/protocols.hpp"
#include "p2p/rendezvous.hpp"
#include "transport/withdrawal.hpp"

namespace trimtab {
namespace {

struct ExposedBuffer {
  int node_rank;
  const Exposure& exposure;
  bool dense;
};

// The mappings are let go before the peer hears of the end, as it may free its buffer then.
Task copy_over_ipc(Rendezvous& call, Direction direction, ExposedBuffer peer) {
  Ipc::Mappings mappings{*call.station.ipc, *call.own.device()};
  const Exposure& exposure = peer.exposure;
  Region remote{mappings.map(peer.node_rank, exposure.memory), exposure.pattern};
  if (exposure.table) {
    remote.pattern.table = reinterpret_cast<const PatternRun*>(mappings.map(peer.node_rank, exposure.table));
  }
  co_await call.own.move(direction, call.order.bytes, remote, peer.dense);
}

}  // namespace

Task fetch_by_cma(Rendezvous& call) {
  CrossMemory& memory = *call.station.node->cross_memory();
  if (!memory.read(call.offer.node_rank, call.own.buffer().first_byte(), call.offer.address, call.order.bytes)) {
    throw Withdrawal{Shortage::cross_memory, "cross-memory attach failed: " + errno_text()};
  }
  co_return;
}

Task fetch_by_ipc_get(Rendezvous& call) {
  call.own.prefer_kernels(call.parameters.kernel != 0);
  return copy_over_ipc(call, Direction::in, {call.offer.node_rank, call.offer.source, call.offer.sender.dense});
}

Task fetch_by_ipc_put(Rendezvous& call) {
  co_await call.own.expose(call.order.destination);
  if (!call.order.destination.memory) throw Withdrawal{"the destination cannot be exported"};
  call.order.by_kernel = call.parameters.kernel != 0;
  call.order.dense = call.receiver.dense;
  co_await call.give_order(Order::Duty::put);
  Answer done;
  co_await call.await_consent(done);
}

Task put_by_ipc(Rendezvous& call) {
  const ExposedBuffer destination{call.order.node_rank, call.order.destination, call.order.dense};
  co_await copy_over_ipc(call, Direction::out, destination);
  Answer done{.failed = call.own.failed()};
  co_await call.line.send(parcel_of(done));
}

// Ranks that time-slice a GPU need not hand it over if the same one always copies.
Task fetch_by_ipc_leader(Rendezvous& call) {
  return call.station.rank <= call.offer.rank ? fetch_by_ipc_get(call) : fetch_by_ipc_put(call);
}

Task fetch_natively(Rendezvous& call) {
  co_await call.give_order(Order::Duty::native);
  co_await call.line.receive(call.parcel);
}

}  // namespace trimtab
