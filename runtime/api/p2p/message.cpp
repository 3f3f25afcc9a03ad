#include "api/p2p/message.hpp"

namespace trimtab {

Buffer bytes_at(const void* base, std::size_t bytes, const Location& location) {
  static const Layout& one_byte = *new Layout{1};  // never destroyed, because MPI may be called from exit handlers
  return {displace(base, 0), &one_byte, bytes, location};
}

Message::Message(const MessageCall& given, Handles& handles, Driver* driver, const Location* known)
    : call{given}, type{handles.datatypes.predefined(given.type)} {
  if (call.count < 0) return;
  if (type == nullptr) {
    type_hold.emplace(handles.type_holds, call.type);
    type = handles.datatypes.derived(call.type);
    if (type == nullptr) return;
  }
  if (call.count == 0 || type->layout->bytes() == 0) {
    buffer = bytes_at(call.buffer, 0);
    return;
  }
  Buffer described{static_cast<std::byte*>(call.buffer), type->layout.get(), static_cast<std::size_t>(call.count)};
  if (described.first_byte() == nullptr) return;
  if (driver != nullptr) described.location = known != nullptr ? *known : locate(described, *driver);
  buffer = described;
  float_bytes = type->layout->float_bytes();
}

Parcel Message::parcel() const {
  if (buffer.is_dense()) return {buffer.first_byte(), bytes()};
  return {buffer.base, buffer.count, call.type};
}

}  // namespace trimtab
