#include "p2p/rendezvous.hpp"

#include <algorithm>
#include <cstddef>

#include "core/error.hpp"
#include "p2p/protocols.hpp"
#include "transport/withdrawal.hpp"

namespace trimtab {
namespace {

Task carry_out(Rendezvous& call) {
  switch (call.order.duty) {
    case Order::Duty::put: return put_by_ipc(call);
    case Order::Duty::shared_ring: return feed_shared_ring(call);
    case Order::Duty::device_ring: return feed_device_ring(call);
    case Order::Duty::pipeline: return feed_pipeline(call);
    case Order::Duty::native: return call.line.send(call.parcel);
    case Order::Duty::cannot_run:
      throw Error{Fault::cannot_run, "the forced protocol cannot run; the receiver says why"};
    default: throw Error{Fault::environment, "the receiver could not take the message"};
  }
}

}  // namespace

Task Rendezvous::give_order(Order::Duty duty) {
  order.duty = duty;
  sender_awaits_order = false;
  const bool exposes = duty == Order::Duty::put || duty == Order::Duty::device_ring;
  return line.send({&order, exposes ? sizeof order : offsetof(Order, destination)});
}

Task Rendezvous::await_consent(Answer& answer) {
  co_await line.receive(parcel_of(answer));
  heed(answer);
  if (!answer.refused) co_return;
  sender_awaits_order = true;
  throw Withdrawal{"the sender cannot take part"};
}

void Rendezvous::heed(const Answer& answer) {
  if (answer.failed)
    own.fail(std::make_exception_ptr(Error{Fault::environment, "the sender could not read its buffer"}));
}

Task follow_orders(Rendezvous& call) {
  for (;;) {
    co_await call.line.receive(parcel_of(call.order));
    if (call.order.duty == Order::Duty::leave) co_return;
    call.own.prefer_kernels(call.order.by_kernel);
    if (call.order.follow_pages) co_await call.own.follow_pages();
    try {
      co_await carry_out(call);
      co_return;
    } catch (const Withdrawal& withdrawal) {
      report_shortage(call.station, withdrawal);
    }
    Answer refusal{.refused = true};
    co_await call.line.send(parcel_of(refusal));
  }
}

void report_shortage(const Station& station, const Withdrawal& withdrawal) {
  if (const auto shortage = withdrawal.shortage(); shortage && station.node != nullptr) {
    station.node->notify_once(*shortage, fmt::format("a message takes another protocol: {}", withdrawal.what()));
  }
}

Geometry Rendezvous::wanted_geometry() const {
  const std::size_t chunk_bytes = round_up(std::min(parameters.chunk_bytes, order.bytes), cache_line_bytes);
  return {chunk_bytes, std::min(parameters.depth, divide_up(order.bytes, chunk_bytes))};
}

}  // namespace trimtab
