#include "bench/p2p/messenger.hpp"

#include <array>

namespace trimtab {
namespace {

constexpr int data_tag = 1;
constexpr int acknowledgement_tag = 2;

class Volley {
 public:
  Volley(const Messenger& self, PointToPoint* layer) : self_{self}, layer_{layer}, bytes_{self.cell.bytes} {}

  int there_and_back() {
    if (self_.is_first) send();
    receive();
    if (!self_.is_first) send();
    return status_;
  }

  int window() {
    const std::size_t messages = window_of(self_.cell);
    std::array<MPI_Request, 2 * largest_window> requests;  // NOLINT(*-member-init): each is set before it is counted
    int started = 0;
    const auto next_request = [&] { return &(requests.at(started++) = MPI_REQUEST_NULL); };
    for (std::size_t slot = 0; self_.receives() && slot < messages; ++slot) start_receive(slot, next_request());
    for (std::size_t slot = 0; self_.sends() && slot < messages; ++slot) start_send(slot, next_request());
    if (layer_ != nullptr) {
      note(layer_->wait_all(started, requests.data(), MPI_STATUSES_IGNORE));
    } else {
      for (int index = 0; index < started; ++index) {
        note(MPI_Wait(&requests.at(index), MPI_STATUS_IGNORE));
        const auto slot = static_cast<std::size_t>(index);
        if (self_.receives() && slot < messages) self_.destination->receive_from_host(slot * bytes_, bytes_);
      }
    }
    if (!self_.is_two_way()) acknowledge();
    return status_;
  }

 private:
  void note(int status) { status_ = status_ == MPI_SUCCESS ? status : status_; }

  [[nodiscard]] MessageCall message_at(std::byte* buffer, std::size_t slot) const {
    const bool floats = sends_floats(self_.cell);
    return {buffer + slot * bytes_,
            static_cast<int>(floats ? bytes_ / sizeof(float) : bytes_),
            floats ? MPI_FLOAT : MPI_BYTE,
            self_.partner,
            data_tag,
            self_.comm};
  }
  MessageCall outgoing(std::size_t slot) {
    if (layer_ != nullptr) return message_at(self_.source->send(), slot);
    self_.source->send_to_host(slot * bytes_, bytes_);
    return message_at(self_.source->host_send(), slot);
  }
  [[nodiscard]] MessageCall incoming(std::size_t slot) const {
    return message_at(layer_ != nullptr ? self_.destination->receive() : self_.destination->host_receive(), slot);
  }

  void send() {
    const MessageCall call = outgoing(0);
    note(layer_ != nullptr ? layer_->send(call)
                           : MPI_Send(call.buffer, call.count, call.type, call.peer, call.tag, call.comm));
  }
  void receive() {
    const MessageCall call = incoming(0);
    note(layer_ != nullptr
             ? layer_->receive(call, MPI_STATUS_IGNORE)
             : MPI_Recv(call.buffer, call.count, call.type, call.peer, call.tag, call.comm, MPI_STATUS_IGNORE));
    if (layer_ == nullptr) self_.destination->receive_from_host(0, bytes_);
  }
  void start_send(std::size_t slot, MPI_Request* request) {
    const MessageCall call = outgoing(slot);
    note(layer_ != nullptr ? layer_->start_send(call, SendMode::standard, request)
                           : MPI_Isend(call.buffer, call.count, call.type, call.peer, call.tag, call.comm, request));
  }
  void start_receive(std::size_t slot, MPI_Request* request) {
    const MessageCall call = incoming(slot);
    note(layer_ != nullptr ? layer_->start_receive(call, request)
                           : MPI_Irecv(call.buffer, call.count, call.type, call.peer, call.tag, call.comm, request));
  }

  // Keeps a sender whose messages carry their data from running windows ahead.
  void acknowledge() {
    note(self_.is_first
             ? MPI_Recv(nullptr, 0, MPI_BYTE, self_.partner, acknowledgement_tag, self_.comm, MPI_STATUS_IGNORE)
             : MPI_Send(nullptr, 0, MPI_BYTE, self_.partner, acknowledgement_tag, self_.comm));
  }

  const Messenger& self_;
  PointToPoint* layer_;
  std::size_t bytes_;
  int status_ = MPI_SUCCESS;
};

}  // namespace

int Messenger::exchange(PointToPoint* layer) const {
  if (partner < 0) return MPI_SUCCESS;
  Volley volley{*this, layer};
  return cell.load.traffic == Traffic::latency ? volley.there_and_back() : volley.window();
}

}  // namespace trimtab
