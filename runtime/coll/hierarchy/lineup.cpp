#include "coll/hierarchy/lineup.hpp"

#include <algorithm>
#include <utility>

#include "datatype/buffer.hpp"

namespace trimtab {

Scratch room_between_phases(const Call& call, std::size_t bytes) {
  if (call.device != nullptr) {
    if (Scratch room = call.pool->on_device(bytes, *call.device)) return room;
  }
  return call.pool->on_host(bytes, call.device);
}

Task copy_pieces(Driver* driver, std::byte* to, const std::byte* from, std::span<const PieceCopy> pieces) {
  const auto locate_side = [&](const std::byte* base, std::size_t PieceCopy::* offset) {
    std::size_t end = 0;
    for (const PieceCopy& piece : pieces) end = std::max(end, piece.*offset + piece.bytes);
    return driver != nullptr ? locate(base, end, *driver) : Location{};
  };
  const Location source = locate_side(from, &PieceCopy::from_offset);
  const Location destination = locate_side(to, &PieceCopy::to_offset);
  if (cpu_can_access(source.kind) && cpu_can_access(destination.kind)) {
    for (const PieceCopy& piece : pieces) copy_bytes(to + piece.to_offset, from + piece.from_offset, piece.bytes);
    co_return;
  }

  Device& device = *(cpu_can_access(source.kind) ? destination : source).device;
  for (const Location* const side : {&source, &destination}) {
    if (cpu_can_access(side->kind)) continue;
    // Another GPU's queue would not hold this one back.
    if (side->device->adopt(side->allocation) && side->device != &device) co_await finished(*side->device);
  }
  if (pieces.size() > 1 && source.device == destination.device && device.identity().has_kernels) {
    std::vector<Transfer> transfers(pieces.size());
    for (std::size_t index = 0; index < pieces.size(); ++index) {
      transfers[index].to.base = to + pieces[index].to_offset;
      transfers[index].from.base = const_cast<std::byte*>(from) + pieces[index].from_offset;
      transfers[index].bytes = pieces[index].bytes;
    }
    device.transfer(transfers);
  } else {
    for (const PieceCopy& piece : pieces) device.copy({to + piece.to_offset, from + piece.from_offset, piece.bytes});
  }
  co_await finished(device);
}

void Lineup::append(Piece piece) {
  if (piece.bytes == 0) return;
  if (!loads_.empty() && loads_.back().from_offset + loads_.back().bytes == piece.offset) {
    loads_.back().bytes += piece.bytes;
  } else {
    loads_.push_back({bytes_, piece.offset, piece.bytes});
  }
  bytes_ += piece.bytes;
}

std::byte* Lineup::data() {
  if (loads_.empty()) return nullptr;
  if (buffer_ != nullptr && !needs_copies()) return buffer_ + loads_.front().from_offset;
  if (!room_) room_ = room_between_phases(call_, bytes_);
  return room_.data();
}

Task Lineup::load() {
  if (needs_copies()) co_await copy_pieces(driver_, data(), buffer_, loads_);
}

Task Lineup::store() {
  if (!needs_copies()) co_return;
  std::vector<PieceCopy> stores = loads_;
  for (PieceCopy& piece : stores) std::swap(piece.to_offset, piece.from_offset);
  co_await copy_pieces(driver_, buffer_, data(), stores);
}

}  // namespace trimtab
