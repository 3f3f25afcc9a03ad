// MPI's point-to-point calls in a job that sees a GPU. docs/messages.md describes how messages travel.
#pragma once

#include <mpi.h>

#include <functional>
#include <memory>
#include <optional>

#include "api/p2p/local_calls.hpp"
#include "api/p2p/message.hpp"
#include "api/p2p/office.hpp"
#include "api/requests.hpp"

namespace trimtab {

// Where a call that has a blocking and a non-blocking form reports: one of the two.
struct Ending {
  static Ending blocking(MPI_Status* status) { return {true, status, nullptr}; }
  static Ending later(MPI_Request* request) { return {false, MPI_STATUS_IGNORE, request}; }

  bool blocks;
  MPI_Status* status;
  MPI_Request* request;
};

// What the four probes are given. A blocking one has no flag, and only a matching one has a message.
struct ProbeCall {
  Envelope envelope;
  std::optional<int*> flag;
  std::optional<MPI_Message*> message;
  MPI_Status* status = MPI_STATUS_IGNORE;
};

// The calls return MPI's status, after telling the communicator's error handler. Those that return none have found
// arguments that are Open MPI's to serve or to refuse, and have done nothing.
class PointToPoint {
 public:
  // Collective over MPI_COMM_WORLD.
  PointToPoint(const Office::Setup& setup, Requests& requests) : office_{setup}, requests_{requests} {}

  int send(const MessageCall& call, SendMode mode = SendMode::standard) noexcept;
  int start_send(const MessageCall& call, SendMode mode, MPI_Request* request) noexcept;
  int receive(const MessageCall& call, MPI_Status* status) noexcept;
  int start_receive(const MessageCall& call, MPI_Request* request) noexcept;
  // The two calls may name one buffer, if `replaces`.
  std::optional<int> send_and_receive(const MessageCall& out, const MessageCall& in, bool replaces,
                                      Ending ending) noexcept;

  std::optional<int> probe(const ProbeCall& call) noexcept;
  // `call` has only the buffer's arguments.
  std::optional<int> receive_matched(MessageCall call, MPI_Message* message, Ending ending) noexcept;

  // Takes over a persistent request that Open MPI has just made from `call`. `mode` is none for a receive.
  int make_persistent(const MessageCall& call, std::optional<SendMode> mode, MPI_Request request) noexcept;
  int wait_all(int count, MPI_Request* requests, MPI_Status* statuses) noexcept {
    return requests_.wait_all(count, requests, statuses);
  }

  int pack(Direction direction, const MessageCall& typed, const PackedBuffer& packed) noexcept;
  int pack(Direction direction, const MessageCall& typed, const ExternalBuffer& packed) noexcept;
  int reduce(const void* input, const MessageCall& accumulator, MPI_Op op) noexcept;

  // For calls whose buffer Open MPI works on later, by itself: each refuses device memory that it could not reach.
  std::optional<int> refuse_to_attach(void* buffer, int bytes) noexcept;
  std::optional<int> refuse_to_partition(const MessageCall& call) noexcept;

  // After the buffer for buffered sends has been attached, and before it is detached.
  void attach(std::size_t bytes) { attached_bytes_.store(bytes, std::memory_order_relaxed); }
  void detach();

  // Until Open MPI has the message of every send that has been started, which waits for no peer.
  void post_started_sends();
  // Frees a communicator by calling `free`, whose status it returns. Disconnecting it first awaits its messages.
  int leave(MPI_Comm comm, bool disconnects, const std::function<int()>& free);
  // Collective over MPI_COMM_WORLD, before MPI ends: sees the messages of freed requests through.
  void drain();
  // A barrier of MPI_COMM_WORLD in which all work keeps moving.
  void meet_all_ranks();

  // For the benchmark, while no message is under way. Both ends must use the same plan; null restores the runtime's.
  void use(const Plan* plan) { office_.use(plan); }
  [[nodiscard]] Facts facts_towards(int world_rank) const { return office_.facts_towards(world_rank); }
  // What served the last message that this rank carried or fetched, under a plan given to use().
  [[nodiscard]] Outcome last_outcome() const { return office_.last_outcome(); }

 private:
  class PersistentMessage;

  // Runs the exchange that `fill` describes, or hands it out.
  template <typename Fill>
  int perform(Ending ending, const Fill& fill);
  // `straight` makes Open MPI's call.
  template <typename Straight>
  int send(const MessageCall& call, SendMode mode, Ending ending, const Straight& straight) noexcept;
  std::optional<int> refuse_device_memory(const MessageCall& call, const char* reason) noexcept;
  int send_buffered(Message message, Ending ending);
  template <typename Predicate>
  void await_exchanges(const Predicate& is_awaited);

  Office office_;
  Requests& requests_;
  std::atomic<std::size_t> attached_bytes_ = 0;  // the application orders attaching before sending
};

}  // namespace trimtab
