#include "api/p2p/local_calls.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <utility>

#include "api/open_mpi.hpp"
#include "api/p2p/exchange.hpp"
#include "api/reductions.hpp"
#include "datatype/staged.hpp"

namespace trimtab {
namespace {

Task copy_packed(Station& station, Direction direction, const Buffer& typed, const Buffer& packed) {
  Endpoint elements{station, typed};
  Endpoint bytes{station, packed};
  const Piece all{0, packed.packed_bytes()};
  const Location& place = packed.location;
  // Without a kernel, a datatype with gaps would take a copy per run.
  const bool is_in_reach = place.kind == MemoryKind::host ? typed.is_dense() : place.device == elements.mover();
  if (is_in_reach) {
    const Spot spot{packed.base, place.kind};
    co_await elements.move(direction, all, spot);
  } else {
    const Scratch between =
        station.pool.on_host(all.bytes, bytes.mover() != nullptr ? bytes.mover() : elements.mover());
    Endpoint& from = direction == Direction::out ? elements : bytes;
    Endpoint& to = direction == Direction::out ? bytes : elements;
    co_await from.move(Direction::out, all, spot_of(between));
    if (!from.failed()) co_await to.move(Direction::in, all, spot_of(between));
  }
  elements.throw_failure();
  bytes.throw_failure();
}

bool kernel_can_reduce(const Buffer& input, const Buffer& accumulator, const Reduction& reduction) {
  const Device* const device = accumulator.location.device;
  if (!reduction.arithmetic || device == nullptr || device != input.location.device) return false;
  const auto addresses =
      reinterpret_cast<std::uintptr_t>(input.base) | reinterpret_cast<std::uintptr_t>(accumulator.base);
  return device->identity().has_kernels && addresses % scalar_alignment(reduction.arithmetic->scalar) == 0;
}

Task reduce_on_gpu(const Buffer& input, const Buffer& accumulator, Arithmetic arithmetic) {
  Device& device = *accumulator.location.device;
  for (const Buffer* const buffer : {&input, &accumulator}) {
    if (!cpu_can_access(buffer->location.kind)) device.adopt(buffer->location.allocation);
  }
  const std::array<const std::byte*, 2> sources{input.base, accumulator.base};
  device.reduce({sources, {&accumulator.base, 1}, accumulator.packed_bytes(), arithmetic});
  co_await finished(device);
}

// For the pairs that have a gap. False if the GPU has no room for their packed copies.
bool reduce_packed_on_gpu(Office& office, const Buffer& input, const Buffer& accumulator, Arithmetic arithmetic) {
  Device& device = *accumulator.location.device;
  const std::size_t bytes = accumulator.packed_bytes();
  std::array rooms{office.station.pool.on_device(bytes, device), office.station.pool.on_device(bytes, device)};
  if (!rooms[0] || !rooms[1]) return false;
  const Staged left{input, std::move(rooms[0])};
  const Staged right{accumulator, std::move(rooms[1])};
  office.world.complete(left.load());
  office.world.complete(right.load());
  device.reduce(
      {std::array<const std::byte*, 2>{left.data(), right.data()}, std::array{right.data()}, bytes, arithmetic});
  office.world.complete(right.store());
  return true;
}

// A buffer where the CPU can reach it, laid out as its datatype says.
class OnHost {
 public:
  OnHost(Office& office, const Buffer& buffer) : base_{buffer.base} {
    if (!buffer.is_on_gpu()) return;
    base_ = staged_.emplace(Staged::on_host(buffer, Arrangement::mirrored, office.station.pool)).data();
    office.world.complete(staged_->load());
  }

  [[nodiscard]] std::byte* base() const { return base_; }
  void store(const World& world) const {
    if (staged_) world.complete(staged_->store());
  }

 private:
  std::byte* base_;
  std::optional<Staged> staged_;
};

int convert(Direction direction, const MessageCall& typed, const ExternalBuffer& packed) {
  return direction == Direction::out
             ? open_mpi().pack_external(packed.representation, typed.buffer, typed.count, typed.type, packed.base,
                                        packed.bytes, packed.position)
             : open_mpi().unpack_external(packed.representation, packed.base, packed.bytes, packed.position,
                                          typed.buffer, typed.count, typed.type);
}

}  // namespace

int repack(Office& office, Direction direction, const MessageCall& typed, const PackedBuffer& packed) {
  const Message message = office.read(typed);
  const bool is_valid = message.has_buffer() && is_communicator(typed.comm) && packed.base != nullptr &&
                        packed.position != nullptr && packed.bytes >= 0;
  if (is_valid && message.bytes() > 0 && office.station.driver != nullptr) {
    Buffer bytes = bytes_at(displace(packed.base, *packed.position), message.bytes());
    bytes.location = locate(packed.base, static_cast<std::size_t>(packed.bytes), *office.station.driver);
    if (!message.on_host() || !cpu_can_access(bytes.location.kind)) {
      if (*packed.position < 0) return raise_failure(typed.comm, {MPI_ERR_ARG});
      if (*packed.position + message.bytes() > static_cast<std::size_t>(packed.bytes)) {
        return raise_failure(typed.comm, {MPI_ERR_TRUNCATE});
      }
      run_locally(office, copy_packed(office.station, direction, message.buffer, bytes));
      *packed.position += static_cast<int>(message.bytes());
      return MPI_SUCCESS;
    }
  }
  return direction == Direction::out ? open_mpi().pack(typed.buffer, typed.count, typed.type, packed.base, packed.bytes,
                                                       packed.position, typed.comm)
                                     : open_mpi().unpack(packed.base, packed.bytes, packed.position, typed.buffer,
                                                         typed.count, typed.type, typed.comm);
}

int repack(Office& office, Direction direction, const MessageCall& typed, const ExternalBuffer& packed) {
  const Message message = office.read(typed);
  if (!message.has_buffer() || message.bytes() == 0 || office.station.driver == nullptr || packed.base == nullptr ||
      packed.position == nullptr || packed.bytes < 0) {
    return convert(direction, typed, packed);
  }
  const Location place = locate(packed.base, static_cast<std::size_t>(packed.bytes), *office.station.driver);
  if (message.on_host() && cpu_can_access(place.kind)) return convert(direction, typed, packed);
  if (*packed.position < 0) return raise_failure(objectless_errors(), {MPI_ERR_ARG});
  // Open MPI 5 too tells MPI_COMM_WORLD of this one.
  if (*packed.position >= packed.bytes) return raise_failure(MPI_COMM_WORLD, {MPI_ERR_TRUNCATE});

  // Open MPI may ask for room by either size.
  MPI_Aint room = 0;
  check_mpi(PMPI_Pack_external_size(packed.representation, typed.count, typed.type, &room));
  room = std::min(std::max(room, static_cast<MPI_Aint>(message.bytes())), packed.bytes - *packed.position);
  const OnHost elements{office, message.buffer};
  const OnHost bytes{office, bytes_at(displace(packed.base, *packed.position), room, place)};
  MPI_Aint used = 0;
  check_mpi(convert(direction, {elements.base(), typed.count, typed.type},
                    {packed.representation, bytes.base(), room, &used}));
  (direction == Direction::out ? bytes : elements).store(office.world);
  *packed.position += used;
  return MPI_SUCCESS;
}

int reduce_locally(Office& office, const void* input, const MessageCall& accumulator, MPI_Op op) {
  const Message right = office.read(accumulator);
  const Message left = office.read({const_cast<void*>(input), accumulator.count, accumulator.type});
  if (!left.has_buffer() || !right.has_buffer() || (left.on_host() && right.on_host())) {
    return reduce_on_host({input, accumulator.buffer, accumulator.count, accumulator.type, op});
  }
  const MpiReduction known{op, *right.type, office.station.pool};
  const Reduction& reduction = known.get();
  const bool is_dense = right.buffer.is_dense();
  if (kernel_can_reduce(left.buffer, right.buffer, reduction)) {
    if (is_dense) {
      office.world.complete(reduce_on_gpu(left.buffer, right.buffer, *reduction.arithmetic));
      return MPI_SUCCESS;
    }
    if (reduce_packed_on_gpu(office, left.buffer, right.buffer, *reduction.arithmetic)) return MPI_SUCCESS;
  }
  const OnHost first{office, left.buffer};
  const OnHost second{office, right.buffer};
  if (reduction.loop != nullptr && is_dense) {
    const std::array<const std::byte*, 2> sources{first.base(), second.base()};
    reduction.loop(sources, second.base(), right.bytes());
  } else {
    check_mpi(open_mpi().reduce_local(first.base(), second.base(), accumulator.count, accumulator.type, op));
  }
  second.store(office.world);
  return MPI_SUCCESS;
}

}  // namespace trimtab
