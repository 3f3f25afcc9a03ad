// Chunks through a ring of the receiver's that both ends can reach: in the node's staging segment, or on the GPU. The
// sender fills a slot and says so; the receiver drains it and hands it back.
#include <optional>

#include "core/overlap.hpp"
#include "p2p/protocols.hpp"
#include "p2p/rendezvous.hpp"
#include "transport/withdrawal.hpp"

namespace trimtab {
namespace {

class Ring {
 public:
  Ring(Rendezvous& call, Spot first)
      : call_{call}, first_{first}, geometry_{call.order.geometry}, pieces_{call.order.bytes, geometry_.chunk_bytes} {}

  Task feed() {
    Answer consent;
    co_await call_.line.send(parcel_of(consent));
    first_turn_ = call_.line.next_turn();
    co_await overlap(pieces_.count(), geometry_.depth, [this](std::size_t index) { return fill(index); });
  }

  Task fetch(Order::Duty duty) {
    co_await call_.give_order(duty);
    Answer consent;
    co_await call_.await_consent(consent);
    first_turn_ = call_.line.next_turn();
    co_await overlap(pieces_.count(), geometry_.depth, [this](std::size_t index) { return drain(index); });
  }

 private:
  [[nodiscard]] Spot slot(std::size_t index) const {
    return {first_.data + index % geometry_.depth * geometry_.chunk_bytes, first_.kind};
  }

  Task fill(std::size_t index) {
    const Parcel handed_back;
    if (index >= geometry_.depth) co_await call_.line.receive(handed_back);
    co_await call_.own.move(Direction::out, pieces_[index], slot(index));
    Answer filled{.failed = call_.own.failed()};
    co_await call_.line.send_in_turn(first_turn_ + index, parcel_of(filled));
  }

  Task drain(std::size_t index) {
    Answer filled;
    co_await call_.line.receive(parcel_of(filled));
    call_.heed(filled);
    co_await call_.own.move(Direction::in, pieces_[index], slot(index));
    const Parcel handed_back;
    if (index + geometry_.depth < pieces_.count()) co_await call_.line.send_in_turn(first_turn_ + index, handed_back);
  }

  Rendezvous& call_;
  Spot first_;
  Geometry geometry_;
  Pieces pieces_;
  std::size_t first_turn_ = 0;
};

struct StagingLoan {
  explicit StagingLoan(Staging& lender) : staging{lender} {}
  StagingLoan(const StagingLoan&) = delete;
  StagingLoan& operator=(const StagingLoan&) = delete;
  ~StagingLoan() {
    if (extent) staging.give_back(*extent);
  }

  Staging& staging;
  std::optional<Extent> extent;
};

Spot shared_ring_of(const Rendezvous& call) {
  Staging& staging = *call.station.staging;
  Device* const mover = call.own.mover();
  if (mover != nullptr && !staging.pin(*mover, call.order.ring_offset)) {
    throw Withdrawal{Shortage::pinned_memory, "shared memory cannot be pinned; lower TRIMTAB_STAGING_BYTES"};
  }
  return {staging.at(call.order.ring_offset), mover != nullptr ? MemoryKind::pinned : MemoryKind::host};
}

}  // namespace

Task fetch_by_shared_pipeline(Rendezvous& call) {
  Geometry& geometry = call.order.geometry = call.wanted_geometry();
  Gate::Pass pass{call.station.gate, call.offer.rank};
  co_await pass.enter(geometry.bytes());
  StagingLoan loan{*call.station.staging};
  if (!shrink_until(geometry,
                    [&](std::size_t bytes) { return (loan.extent = loan.staging.take(bytes)).has_value(); })) {
    throw Withdrawal{"other messages hold all of TRIMTAB_STAGING_BYTES"};
  }
  call.order.ring_offset = loan.extent->offset;
  Ring ring{call, shared_ring_of(call)};
  co_await ring.fetch(Order::Duty::shared_ring);
}

Task feed_shared_ring(Rendezvous& call) {
  Ring ring{call, shared_ring_of(call)};
  co_await ring.feed();
}

// The ring comes from the pool and stays in the sender's cache of mappings, so only the first message maps it.
Task fetch_by_ipc_bounce(Rendezvous& call) {
  Station& station = call.station;
  Geometry& geometry = call.order.geometry = call.wanted_geometry();
  Gate::Pass pass{station.gate, call.offer.rank};
  co_await pass.enter(geometry.bytes());
  Scratch scratch;
  const auto take = [&](std::size_t bytes) {
    scratch = station.pool.on_device(bytes, *call.own.device());
    return static_cast<bool>(scratch);
  };
  if (!shrink_until(geometry, take)) throw Withdrawal{Shortage::device_memory, "the GPU has no room for a ring"};
  const std::optional<IpcBuffer> shared = station.ipc->share(scratch.data(), station.driver->locate(scratch.data()));
  if (!shared) station.ipc->withdraw("GPU memory cannot be exported to other processes");
  call.order.destination = {.memory = *shared};
  Ring ring{call, spot_of(scratch)};
  co_await ring.fetch(Order::Duty::device_ring);
}

Task feed_device_ring(Rendezvous& call) {
  Ipc::Mappings mappings{*call.station.ipc, *call.own.device()};
  Ring ring{call, {mappings.map(call.order.node_rank, call.order.destination.memory), MemoryKind::device}};
  co_await ring.feed();
}

}  // namespace trimtab
