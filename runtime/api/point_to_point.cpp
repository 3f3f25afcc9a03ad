#include "api/point_to_point.hpp"

#include <algorithm>
#include <utility>

#include "api/errors.hpp"
#include "api/mpi_call.hpp"
#include "api/open_mpi.hpp"
#include "api/p2p/exchange.hpp"
#include "api/p2p/receiving.hpp"
#include "api/p2p/sending.hpp"
#include "api/p2p/straight.hpp"

namespace trimtab {
namespace {

template <typename Call>
auto guarded(MPI_Comm comm, const Call& call) noexcept -> decltype(call()) {
  try {
    return call();
  } catch (...) {
    return raise_failure(is_communicator(comm) ? comm : objectless_errors(), failure_of(std::current_exception()));
  }
}

}  // namespace

template <typename Fill>
int PointToPoint::perform(Ending ending, const Fill& fill) {
  if (ending.blocks) {
    Exchange exchange{office_};
    fill(exchange);
    return exchange.run(ending.status);
  }
  auto exchange = std::make_unique<Exchange>(office_);
  fill(*exchange);
  return requests_.hand_out(std::move(exchange), ending.request);
}

template <typename Straight>
int PointToPoint::send(const MessageCall& call, SendMode mode, Ending ending, const Straight& straight) noexcept {
  return guarded(call.comm, [&] {
    const Glance glance{office_, call};
    if (is_short_host_send(office_, glance) || (!ending.blocks && ending.request == nullptr)) return straight();
    Message message = office_.read(call, glance.known_location());
    if (goes_straight(office_, message)) return straight();
    if (mode == SendMode::buffered) return send_buffered(std::move(message), ending);
    return perform(ending, [&](Exchange& exchange) {
      exchange.outgoing.emplace(std::move(message));
      exchange.mode = mode;
    });
  });
}

// The copy is trimtab's own, on the GPU if the data is there, and its send is one whose request has been freed.
int PointToPoint::send_buffered(Message message, Ending ending) {
  MPI_Comm comm = message.call.comm;
  if (message.bytes() > std::max(attached_bytes_.load(std::memory_order_relaxed), always_carried_bytes)) {
    return raise_failure(comm, {MPI_ERR_BUFFER});
  }
  MPI_Request request = MPI_REQUEST_NULL;
  perform(Ending::later(&request), [&](Exchange& exchange) {
    exchange.outgoing.emplace(std::move(message));
    exchange.mode = SendMode::buffered;
    exchange.copy_outgoing();
  });
  requests_.free(&request);
  return ending.blocks ? MPI_SUCCESS : open_mpi().isend(nullptr, 0, MPI_BYTE, MPI_PROC_NULL, 0, comm, ending.request);
}

void PointToPoint::detach() {
  await_exchanges([](const Exchange& exchange) { return exchange.mode == SendMode::buffered; });
  attach(0);
}

int PointToPoint::send(const MessageCall& call, SendMode mode) noexcept {
  return send(call, mode, Ending::blocking(MPI_STATUS_IGNORE),
              [&] { return send_function(mode)(call.buffer, call.count, call.type, call.peer, call.tag, call.comm); });
}

int PointToPoint::start_send(const MessageCall& call, SendMode mode, MPI_Request* request) noexcept {
  return send(call, mode, Ending::later(request), [&] {
    return isend_function(mode)(call.buffer, call.count, call.type, call.peer, call.tag, call.comm, request);
  });
}

int PointToPoint::receive(const MessageCall& call, MPI_Status* status) noexcept {
  return guarded(call.comm, [&] {
    const Glance glance{office_, call};
    std::unique_ptr<Receive> receive;
    if (glance.is_on_host()) {
      if (const std::optional<int> outcome = receive_straight(office_, call, glance.bytes, status, receive)) {
        return *outcome;
      }
    }
    if (!receive) receive = std::make_unique<Receive>(office_.read(call, glance.known_location()));
    if (!office_.address(receive->message, End::receiver)) {
      return open_mpi().recv(call.buffer, call.count, call.type, call.peer, call.tag, call.comm, status);
    }
    return perform(Ending::blocking(status),
                   [&](Exchange& exchange) { exchange.incoming.emplace(std::move(*receive)); });
  });
}

int PointToPoint::start_receive(const MessageCall& call, MPI_Request* request) noexcept {
  return guarded(call.comm, [&] {
    Receive receive{office_.read(call)};
    if (request == nullptr || !office_.address(receive.message, End::receiver)) {
      return open_mpi().irecv(call.buffer, call.count, call.type, call.peer, call.tag, call.comm, request);
    }
    return perform(Ending::later(request), [&](Exchange& exchange) { exchange.incoming.emplace(std::move(receive)); });
  });
}

std::optional<int> PointToPoint::send_and_receive(const MessageCall& out, const MessageCall& in, bool replaces,
                                                  Ending ending) noexcept {
  return guarded(out.comm, [&]() -> std::optional<int> {
    Message outgoing = office_.read(out);
    Receive incoming{office_.read(in)};
    const bool sends = office_.address(outgoing, End::sender);
    const bool receives = office_.address(incoming.message, End::receiver);
    const bool is_valid = (sends || out.peer == MPI_PROC_NULL) && (receives || in.peer == MPI_PROC_NULL) &&
                          (ending.blocks || ending.request != nullptr);
    if (!is_valid || (!sends && !receives)) return {};

    if (ending.blocks && sends && !replaces && goes_straight(office_, outgoing)) {
      MPI_Request sending = MPI_REQUEST_NULL;
      check_mpi(open_mpi().isend(out.buffer, out.count, out.type, out.peer, out.tag, out.comm, &sending));
      const int received = receive(in, ending.status);
      const int sent = open_mpi().wait(&sending, MPI_STATUS_IGNORE);
      return received != MPI_SUCCESS ? received : sent;
    }
    return perform(ending, [&](Exchange& exchange) {
      if (sends) exchange.outgoing.emplace(std::move(outgoing));
      if (receives) exchange.incoming.emplace(std::move(incoming));
      if (!receives) exchange.delivery.source = MPI_PROC_NULL;
      if (sends && receives && replaces) exchange.copy_outgoing();
    });
  });
}

std::optional<int> PointToPoint::probe(const ProbeCall& call) noexcept {
  const Envelope& wanted = call.envelope;
  return guarded(wanted.comm, [&]() -> std::optional<int> {
    const auto peers = office_.peers_for({.peer = wanted.peer, .tag = wanted.tag, .comm = wanted.comm}, End::receiver);
    if (call.message == nullptr || !peers) return {};
    if (call.flag == nullptr) return raise_failure(wanted.comm, {MPI_ERR_ARG});
    std::optional<Arrival> arrival;
    const auto look = [&] {
      const Engine::Lock lock{office_.engine};
      arrival = call.message ? office_.arrivals.match(*peers, wanted) : office_.arrivals.probe(*peers, wanted);
      return arrival.has_value();
    };
    if (!call.flag) {
      office_.engine.advance_until(look);
    } else {
      office_.engine.advance();
      **call.flag = look() ? 1 : 0;
    }
    if (call.message) **call.message = arrival ? arrival->message : MPI_MESSAGE_NULL;
    if (arrival) Delivered{arrival->envelope.peer, arrival->envelope.tag, arrival->bytes}.write(call.status);
    return MPI_SUCCESS;
  });
}

std::optional<int> PointToPoint::receive_matched(MessageCall call, MPI_Message* message, Ending ending) noexcept {
  if (message == nullptr) return {};
  {
    const Engine::Lock lock{office_.engine};
    const Arrival* const arrival = office_.arrivals.matched(*message);
    if (arrival == nullptr) return {};
    call = {call.buffer, call.count, call.type, arrival->envelope.peer, arrival->envelope.tag, arrival->envelope.comm};
  }
  return guarded(call.comm, [&] {
    Receive receive{office_.read(call)};
    // These calls only report what is wrong, and leave the message for another attempt.
    if (!ending.blocks && ending.request == nullptr) return raise_failure(call.comm, {MPI_ERR_REQUEST});
    if (!office_.address(receive.message, End::receiver)) {
      return open_mpi().recv(call.buffer, call.count, call.type, MPI_PROC_NULL, 0, call.comm, MPI_STATUS_IGNORE);
    }
    const Arrivals::Matched matched = [&] {
      const Engine::Lock lock{office_.engine};
      return office_.arrivals.redeem(std::exchange(*message, MPI_MESSAGE_NULL));
    }();
    receive.arrival = matched.arrival;
    return perform(ending, [&](Exchange& exchange) { exchange.incoming.emplace(std::move(receive)); });
  });
}

class PointToPoint::PersistentMessage final : public Persistent {
 public:
  PersistentMessage(PointToPoint& calls, Message message, std::optional<SendMode> mode)
      : calls_{calls},
        message_{std::move(message)},
        comm_hold_{calls.office_.handles.comm_holds, message_.call.comm},
        mode_{mode} {}

  int start(MPI_Request* run) noexcept override {
    return mode_ ? calls_.start_send(message_.call, *mode_, run) : calls_.start_receive(message_.call, run);
  }
  [[nodiscard]] int raise(const Failure& failure) const override { return raise_failure(message_.call.comm, failure); }
  void retire() override { post_sends(calls_.office_); }  // while the communicator is still held

 private:
  PointToPoint& calls_;
  Message message_;
  Holds<MPI_Comm>::Hold comm_hold_;
  std::optional<SendMode> mode_;  // none for a receive
};

int PointToPoint::make_persistent(const MessageCall& call, std::optional<SendMode> mode, MPI_Request request) noexcept {
  return guarded(call.comm, [&] {
    Message message = office_.read(call);
    if (office_.address(message, mode ? End::sender : End::receiver)) {
      requests_.add_persistent(request, std::make_unique<PersistentMessage>(*this, std::move(message), mode));
    }
    return MPI_SUCCESS;
  });
}

int PointToPoint::pack(Direction direction, const MessageCall& typed, const PackedBuffer& packed) noexcept {
  return guarded(typed.comm, [&] { return repack(office_, direction, typed, packed); });
}

int PointToPoint::pack(Direction direction, const MessageCall& typed, const ExternalBuffer& packed) noexcept {
  return guarded(objectless_errors(), [&] { return repack(office_, direction, typed, packed); });
}

std::optional<int> PointToPoint::refuse_device_memory(const MessageCall& call, const char* reason) noexcept {
  return guarded(call.comm, [&]() -> std::optional<int> {
    if (!is_communicator(call.comm) || office_.read(call).buffer.location.kind != MemoryKind::device) return {};
    return raise_failure(call.comm, {MPI_ERR_BUFFER, false, reason});
  });
}

std::optional<int> PointToPoint::refuse_to_attach(void* buffer, int bytes) noexcept {
  return refuse_device_memory({.buffer = buffer, .count = bytes, .type = MPI_BYTE, .comm = objectless_errors()},
                              "MPI_Buffer_attach was given device memory; attach host memory, which serves buffered "
                              "sends from the GPU too");
}

std::optional<int> PointToPoint::refuse_to_partition(const MessageCall& call) noexcept {
  if (office_.is_cuda_aware()) return {};
  return refuse_device_memory(call,
                              "partitioned communication takes device memory only if Open MPI is built with CUDA; "
                              "use a persistent request for each partition");
}

int PointToPoint::reduce(const void* input, const MessageCall& accumulator, MPI_Op op) noexcept {
  return guarded(objectless_errors(), [&] { return reduce_locally(office_, input, accumulator, op); });
}

template <typename Predicate>
void PointToPoint::await_exchanges(const Predicate& is_awaited) {
  office_.engine.advance_until([&] {
    const Engine::Lock lock{office_.engine};
    bool any = false;
    office_.engine.for_each_job([&](EngineJob& job) {
      if (auto* const exchange = dynamic_cast<Exchange*>(&job)) any |= is_awaited(*exchange);
    });
    return !any;
  });
  requests_.sweep();
}

void PointToPoint::post_started_sends() { post_sends(office_); }

int PointToPoint::leave(MPI_Comm comm, bool disconnects, const std::function<int()>& free) {
  const std::shared_ptr<Peers> peers = office_.communicators.correspondents_of(comm);
  if (!peers || comm == MPI_COMM_WORLD || comm == MPI_COMM_SELF) return free();
  post_sends(office_);
  if (disconnects) await_exchanges([&](const Exchange& exchange) { return exchange.message().peers == peers; });
  peers->outlive(comm);
  // Its attribute callbacks may still receive what has been probed. By the time that they have run, another thread may
  // have probed on a new communicator with this handle.
  const std::uint64_t kept = [&] {
    const Engine::Lock lock{office_.engine};
    return office_.arrivals.kept_so_far();
  }();
  const int status = free();
  if (status != MPI_SUCCESS || office_.handles.comm_holds.is_held(comm)) return status;
  const Engine::Lock lock{office_.engine};
  office_.arrivals.forget(comm, kept);
  return status;
}

void PointToPoint::meet_all_ranks() {
  MPI_Request barrier = MPI_REQUEST_NULL;
  check_mpi(call_open_mpi({.comm = office_.wire.comm(), .form = Form::nonblocking, .request = &barrier}));
  office_.engine.advance_until([&] { return has_completed(barrier); });
}

// After the first meeting, all that is left belongs to freed requests. The senders stay until the second, for the
// receives among those that have a message.
void PointToPoint::drain() {
  meet_all_ranks();
  {
    const Engine::Lock lock{office_.engine};
    office_.engine.for_each_job([](EngineJob& job) {
      if (auto* const exchange = dynamic_cast<Exchange*>(&job)) exchange->cancel();
    });
  }
  await_exchanges([](const Exchange& exchange) { return exchange.incoming && !exchange.outgoing; });
  meet_all_ranks();
  requests_.sweep();
}

}  // namespace trimtab
