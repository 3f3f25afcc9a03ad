// The short way for host messages, which Open MPI can mostly serve alone. It builds nothing that they do not need.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "api/open_mpi.hpp"
#include "api/p2p/office.hpp"
#include "api/p2p/receiving.hpp"

namespace trimtab {

// A first look at a buffer, which finds the place of one that has a predefined datatype without gaps.
struct Glance {
  Glance(Office& office, const MessageCall& call) {
    const Datatype* const type = office.handles.datatypes.predefined(call.type);
    const auto count = static_cast<std::size_t>(call.count);
    if (type == nullptr || call.count < 0 || !type->layout->is_dense(count) || (count > 0 && call.buffer == nullptr))
      return;
    bytes = count * type->layout->bytes();
    is_plain = true;
    if (Driver* const driver = bytes > 0 ? office.locator(call.comm) : nullptr)
      location = locate(call.buffer, bytes, *driver);
    if (is_on_host()) office.tidy(bytes);
  }

  [[nodiscard]] bool is_on_host() const { return is_plain && cpu_can_access(location.kind); }
  [[nodiscard]] const Location* known_location() const { return is_plain ? &location : nullptr; }

  bool is_plain = false;
  std::size_t bytes = 0;
  Location location;
};

inline bool is_short_host_send(const Office& office, const Glance& glance) {
  return glance.is_on_host() && glance.bytes <= always_carried_bytes && glance.bytes != descriptor_bytes &&
         office.outbox.empty() && !office.keeps_outcomes();
}

// A blocking receive of at most `room_bytes` into host memory. Returns MPI's status, or none if receive_message has to
// do the rest: then `announced` is set if a descriptor has come.
inline std::optional<int> receive_straight(Office& office, const MessageCall& call, std::size_t room_bytes,
                                           MPI_Status* status, std::unique_ptr<Receive>& announced) {
  if (call.peer == MPI_PROC_NULL) return {};
  // Another thread may free the communicator meanwhile.
  std::shared_ptr<const Peers> peers;
  if (office.engine.is_threaded()) {
    peers = office.peers_for(call, End::receiver);
    if (!peers) return {};
  }
  std::optional<Engine::Lock> lock{std::in_place, office.engine};
  if (office.arrivals.keeps({call.comm, call.peer, call.tag})) return {};
  MessageCall posted = call;
  Scratch landing;
  if (room_bytes < descriptor_bytes) {
    landing = std::move(office.spare_landing);
    if (!landing) landing = office.station.pool.on_host(office.eager_limit_bytes());
    posted = {landing.data(), static_cast<int>(office.eager_limit_bytes()), MPI_BYTE};
  }
  MPI_Status seen{};
  int outcome = MPI_SUCCESS;
  if (office.engine.is_threaded()) {  // another thread's probe must find the receive posted
    MPI_Request request = MPI_REQUEST_NULL;
    check_mpi(open_mpi().irecv(posted.buffer, posted.count, posted.type, call.peer, call.tag, call.comm, &request));
    lock.reset();
    outcome = open_mpi().wait(&request, &seen);
  } else {
    lock.reset();
    outcome = open_mpi().recv(posted.buffer, posted.count, posted.type, call.peer, call.tag, call.comm, &seen);
  }

  const std::size_t bytes = bytes_in(seen);
  const auto find_peers = [&] { return peers ? peers : office.communicators.find(call.comm).correspondents; };
  if (outcome == MPI_SUCCESS && bytes == descriptor_bytes && !find_peers()->is_stranger(seen.MPI_SOURCE)) {
    announced = std::make_unique<Receive>(office.read(call));
    announced->message.peers = find_peers();
    announced->arrival = {.envelope = {call.comm, seen.MPI_SOURCE, seen.MPI_TAG},
                          .offer = read_offer(static_cast<const std::byte*>(posted.buffer))};
    return {};
  }
  const Delivered delivery{seen.MPI_SOURCE, seen.MPI_TAG, std::min(bytes, room_bytes)};
  delivery.write(status);
  if (landing) {
    copy_bytes(static_cast<std::byte*>(call.buffer), landing.data(), delivery.bytes);
    const Engine::Lock again{office.engine};
    office.spare_landing = std::move(landing);
  }
  if (outcome != MPI_SUCCESS || bytes <= room_bytes) return outcome;
  return office.handles.raise(call.comm, *find_peers(), {MPI_ERR_TRUNCATE});
}

}  // namespace trimtab
