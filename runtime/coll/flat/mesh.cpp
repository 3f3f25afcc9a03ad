#include "coll/flat/mesh.hpp"

#include <exception>

#include "core/error.hpp"
#include "core/overlap.hpp"

namespace trimtab {

Task Mesh::run(Algorithm algorithm, Group& group, const Call& call) {
  Mesh mesh{group, call};
  std::exception_ptr failure;
  try {
    co_await algorithm(mesh, call);
  } catch (...) {
    failure = std::current_exception();
  }
  if (call.device != nullptr) co_await finished(*call.device);
  if (failure) std::rethrow_exception(failure);
}

void Mesh::keep_own_block() const {
  if (scatters(call().op) && call().output == nullptr) return;
  const ReadSpan from = input_for(rank());
  const WriteSpan to = output_from(rank());
  if (from.size() != to.size()) {
    throw Error{Fault::mismatch, "rank {} sends {} bytes to itself but expects {}", rank(), from.size(), to.size()};
  }
  copy(from, to);
}

void Mesh::post_send(int peer, ReadSpan data) {
  if (!data.empty()) advance(messages_.emplace_back(courier_.send(group_.to(peer, Group::Stream::data), data)));
}

void Mesh::post_receive(int peer, WriteSpan room) { post_delivery(peer, {.result = room}); }

void Mesh::post_reduce(int peer, ReadSpan own, WriteSpan result) {
  post_reduce(peer, own, result, peer < rank() ? Arriving::left : Arriving::right);
}

void Mesh::post_reduce(int peer, ReadSpan own, WriteSpan result, Arriving arriving) {
  post_delivery(peer, {result, own, arriving});
}

void Mesh::post_delivery(int peer, const Delivery& delivery) {
  if (delivery.result.empty()) return;
  Task& receiving = messages_.emplace_back(courier_.receive(group_.from(peer, Group::Stream::data), delivery));
  advance(receiving);
  if (receiving.done()) receiving.get();  // or the next receive would take this one's message
}

Task Mesh::exchange(std::size_t left) {
  const auto moves = [this] { return advance_messages(); };
  while (messages_.size() > left) co_await Until{moves};
}

// Returns whether any has moved or ended.
bool Mesh::advance_messages() {
  bool moved = false;
  for (Task& message : messages_) {
    moved |= advance(message);
    if (message.done()) message.get();
  }
  return std::erase_if(messages_, [](const Task& message) { return message.done(); }) > 0 || moved;
}

}  // namespace trimtab
