#include "api/p2p/exchange.hpp"

#include <utility>

#include "api/p2p/sending.hpp"
#include "core/overlap.hpp"

namespace trimtab {
namespace {

Task pack_whole(Station& station, const Buffer& buffer, Spot spot) {
  Endpoint endpoint{station, buffer};
  const Piece all{0, buffer.packed_bytes()};
  co_await endpoint.move(Direction::out, all, spot);
  endpoint.throw_failure();
}

}  // namespace

void run_locally(Office& office, Task task) {
  struct LocalJob final : EngineJob {
    void end(std::exception_ptr thrown) noexcept override {
      failure = std::move(thrown);
      done.store(true, std::memory_order_release);
    }
    std::exception_ptr failure;
    std::atomic<bool> done = false;  // its release store follows the failure
  } job;
  office.engine.start(std::move(task), job);
  office.engine.advance_until([&] { return job.done.load(std::memory_order_acquire); });
  if (job.failure) std::rethrow_exception(job.failure);
}

void Exchange::start() {
  const auto half = [this](std::size_t index) {
    return index == 0 ? receive_message(office_, *incoming, delivery, failure)
                      : send_message(office_, *outgoing, mode, failure);
  };
  office_.engine.start(incoming && outgoing ? overlap(2, 2, half) : half(incoming ? 0 : 1), *this);
  if (!message().on_host()) office_.tidy(message().bytes());  // only now, while the peer or the GPU is at work
}

int Exchange::run(MPI_Status* status) {
  start();
  office_.engine.advance_until([this] { return is_done(); });
  delivery.write(status);
  return raise();
}

void Exchange::copy_outgoing() {
  Buffer& buffer = outgoing->buffer;
  const std::size_t bytes = outgoing->bytes();
  if (bytes == 0) return;
  Station& station = office_.station;
  Device* const device = outgoing->on_host() ? nullptr : buffer.location.device;
  if (device != nullptr && bytes > always_carried_bytes) copy_ = station.pool.on_device(bytes, *device);
  if (!copy_) copy_ = station.pool.on_host(bytes, device);
  run_locally(office_, pack_whole(station, buffer, spot_of(copy_)));
  buffer = bytes_at(copy_.data(), bytes, device != nullptr ? station.driver->locate(copy_.data()) : Location{});
}

void Exchange::cancel() {
  if (incoming && incoming->unmatched != nullptr) incoming->unmatched->cancel();
}

}  // namespace trimtab
