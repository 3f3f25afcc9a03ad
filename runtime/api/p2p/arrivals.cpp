#include "api/p2p/arrivals.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "api/open_mpi.hpp"

namespace trimtab {
namespace {

constexpr int token_tag = 0;  // conversations use the tags from 2

Arrival arrival_of(MPI_Comm comm, const MPI_Status& status) {
  return {{comm, status.MPI_SOURCE, status.MPI_TAG}, bytes_in(status)};
}

bool is_descriptor(const Peers& peers, const Arrival& arrival) {
  return arrival.bytes == descriptor_bytes && !peers.is_stranger(arrival.envelope.peer);
}

std::optional<Arrival> take_from_open_mpi(const Peers& peers, const Envelope& wanted) {
  int found = 0;
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Status status{};
  check_mpi(open_mpi().improbe(wanted.peer, wanted.tag, wanted.comm, &found, &message, &status));
  if (found == 0) return {};
  Arrival arrival = arrival_of(wanted.comm, status);
  if (is_descriptor(peers, arrival)) {
    std::array<std::byte, descriptor_bytes> descriptor{};
    check_mpi(open_mpi().mrecv(descriptor.data(), descriptor_bytes, MPI_BYTE, &message, MPI_STATUS_IGNORE));
    arrival.bytes = arrival.offer.emplace(read_offer(descriptor.data())).bytes;
  }
  arrival.message = message;
  return arrival;
}

// A real handle for a message that Open MPI has already delivered: that of an empty one from this rank to itself.
MPI_Message make_token(MPI_Comm private_comm) {
  const int self = rank_in(private_comm);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Message token = MPI_MESSAGE_NULL;
  check_mpi(open_mpi().isend(nullptr, 0, MPI_BYTE, self, token_tag, private_comm, &request));
  check_mpi(open_mpi().request_free(&request));
  check_mpi(open_mpi().mprobe(self, token_tag, private_comm, &token, MPI_STATUS_IGNORE));
  return token;
}

}  // namespace

Offer read_offer(const std::byte* descriptor) {
  Offer offer;
  std::memcpy(&offer, descriptor, sizeof offer);
  return offer;
}

std::deque<Arrival>::iterator Arrivals::find(const Envelope& wanted) {
  return std::ranges::find_if(kept_, [&](const Arrival& arrival) {
    const Envelope& has = arrival.envelope;
    return has.comm == wanted.comm && (wanted.peer == MPI_ANY_SOURCE || wanted.peer == has.peer) &&
           (wanted.tag == MPI_ANY_TAG || wanted.tag == has.tag);
  });
}

std::optional<Arrival> Arrivals::take(const Envelope& wanted) {
  const auto found = find(wanted);
  if (found == kept_.end()) return {};
  const Arrival arrival = *found;
  kept_.erase(found);
  return arrival;
}

std::optional<Arrival> Arrivals::probe(const Peers& peers, const Envelope& wanted) {
  if (const auto found = find(wanted); found != kept_.end()) return *found;
  int found = 0;
  MPI_Status status{};
  check_mpi(open_mpi().iprobe(wanted.peer, wanted.tag, wanted.comm, &found, &status));
  if (found == 0) return {};
  const Arrival seen = arrival_of(wanted.comm, status);
  if (!is_descriptor(peers, seen)) return seen;
  while (const auto next = take_from_open_mpi(peers, {wanted.comm, seen.envelope.peer, MPI_ANY_TAG})) {
    kept_.emplace_back(*next).number = kept_so_far_++;
    if (next->envelope.tag == seen.envelope.tag) return next;
  }
  return {};
}

std::optional<Arrival> Arrivals::match(const Peers& peers, const Envelope& wanted) {
  std::optional<Arrival> arrival = take(wanted);
  if (!arrival) arrival = take_from_open_mpi(peers, wanted);
  if (!arrival) return {};
  if (arrival->offer) arrival->message = make_token(private_comm_);
  matched_.emplace(arrival->message, Matched{*arrival, {holds_, wanted.comm}});
  return arrival;
}

const Arrival* Arrivals::matched(MPI_Message handle) const {
  const auto found = matched_.find(handle);
  return found == matched_.end() ? nullptr : &found->second.arrival;
}

Arrivals::Matched Arrivals::redeem(MPI_Message handle) {
  Matched redeemed = std::move(matched_.extract(handle).mapped());
  Arrival& arrival = redeemed.arrival;
  if (arrival.offer) check_mpi(open_mpi().mrecv(nullptr, 0, MPI_BYTE, &arrival.message, MPI_STATUS_IGNORE));
  return redeemed;
}

void Arrivals::forget(MPI_Comm comm, std::uint64_t count) {
  std::erase_if(kept_, [&](const Arrival& arrival) { return arrival.envelope.comm == comm && arrival.number < count; });
}

}  // namespace trimtab
