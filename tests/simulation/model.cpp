#include "tests/simulation/model.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "coll/registry.hpp"
#include "core/error.hpp"

namespace trimtab::simulation {
namespace {

constexpr std::byte untouched{0xa5};

// What `from` contributes; in an alltoall, what it has for `to`.
Bytes block_of(const Case& call, int from, int to) {
  const std::uint64_t target = call.op == Operation::alltoall ? to : 0;
  Bytes block = random_bytes(call.bytes, std::uint64_t{call.seed} << 32 | target << 16 | static_cast<unsigned>(from));
  // Odd factors keep a long product from becoming zero.
  for (std::size_t at = 0; !call.commutes() && at < block.size(); at += 2 * word_bytes) block[at] |= std::byte{1};
  return block;
}

template <typename Block>
Bytes joined(int ranks, const Block& block) {
  Bytes all;
  for (int rank = 0; rank < ranks; ++rank) {
    const Bytes part = block(rank);
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

Bytes reduced(const Case& call, int ranks) {
  Bytes result = block_of(call, ranks - 1, 0);
  const std::size_t step = call.commutes() ? word_bytes : 2 * word_bytes;
  for (int rank = ranks - 2; rank >= 0; --rank) {
    const Bytes block = block_of(call, rank, 0);
    for (std::size_t at = 0; at < call.bytes; at += step) {
      std::array<std::uint32_t, 2> left{};
      std::array<std::uint32_t, 2> right{};
      std::memcpy(left.data(), &block[at], step);
      std::memcpy(right.data(), &result[at], step);
      if (call.commutes()) {
        right[0] += left[0];
      } else {
        compose_affine(left.data(), right.data());
      }
      std::memcpy(&result[at], right.data(), step);
    }
  }
  return result;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Case& call) {
  return out << fmt::format("{} of {} bytes, root {}, in place {}, elements of {}, seed {}", name(call.op), call.bytes,
                            call.root, call.in_place, call.element_bytes, call.seed);
}

Bytes random_bytes(std::size_t count, std::uint64_t seed) {
  Bytes bytes(count + sizeof seed);
  std::uint64_t state = seed * 0xd1342543de82ef95 + 1;
  for (std::size_t at = 0; at < count; at += sizeof state) {
    state = (state ^ state >> 29) * 0xbf58476d1ce4e5b9 + at;
    std::memcpy(&bytes[at], &state, sizeof state);
  }
  bytes.resize(count);
  return bytes;
}

void compose_affine(const std::uint32_t* left, std::uint32_t* right) {
  right[1] = left[0] * right[1] + left[1];
  right[0] *= left[0];
}

std::vector<Choice> choices_to_test() {
  std::vector<Choice> choices;
  for (std::size_t algorithm = 0; algorithm < catalogue().size(); ++algorithm) {
    if (catalogue()[algorithm].op == Operation::p2p) continue;
    Choice choice = standard_choice(catalogue(), algorithm);
    choices.push_back(choice);
    if (choice.parameters.chunk_bytes != 0) choice.parameters.chunk_bytes = 2048;
    if (choice.parameters.radix != 0) choice.parameters.radix = 3;
    for (const ParameterInfo& parameter : catalogue()[algorithm].parameters) {
      if (parameter.max == 1) choice.parameters.*parameter.field = 1 - parameter.standard;
    }
    if (choice != choices.back()) choices.push_back(choice);
  }
  return choices;
}

void wait_for(Device& device) {
  for (const Device::Fence fence = device.fence(); !device.reached(fence);) {
  }
}

TestBuffer::TestBuffer(const Bytes& packed, const Placement& placement, Device* device)
    : placement_{placement}, device_{device}, host_{image_of(packed)}, memory_{host_.data()} {
  if (placement.kind == MemoryKind::host) return;
  memory_ = device->allocate(placement.kind, host_.size());
  ensure(memory_ != nullptr, "a test's buffer can be allocated");
  device->copy({memory_, host_.data(), host_.size()});
  wait_for(*device);
}

TestBuffer::~TestBuffer() {
  if (placement_.kind != MemoryKind::host) device_->release(placement_.kind, memory_);
}

Bytes TestBuffer::image_of(const Bytes& packed) const {
  const std::size_t spread = placement_.strided ? 2 : 1;
  const std::size_t run_bytes = placement_.strided ? word_bytes : packed.size();
  Bytes image(2 * guard_bytes + placement_.offset + packed.size() * spread, untouched);
  for (std::size_t at = 0; at < packed.size(); at += run_bytes) {
    std::memcpy(&image[guard_bytes + placement_.offset + at * spread], &packed[at], run_bytes);
  }
  return image;
}

Bytes TestBuffer::image() const {
  Bytes actual = host_;
  if (placement_.kind != MemoryKind::host) {
    device_->copy({actual.data(), memory_, actual.size()});
    wait_for(*device_);
  }
  return actual;
}

Bytes TestBuffer::read(std::size_t bytes) const {
  const Bytes all = image();
  const auto part = std::span{all}.subspan(guard_bytes + placement_.offset, bytes);
  return {part.begin(), part.end()};
}

testing::AssertionResult TestBuffer::holds(const Bytes& packed) const {
  const Bytes actual = image();
  const Bytes expected = image_of(packed);
  if (actual == expected) return testing::AssertionSuccess();
  const auto wrong = std::ranges::mismatch(actual, expected).in1 - actual.begin();
  return testing::AssertionFailure() << name(placement_.kind) << (placement_.strided ? " strided" : "")
                                     << " buffer is wrong from offset " << wrong - (data() - memory_);
}

RankBuffers::RankBuffers(const Case& call, const Setup& setup) {
  const int rank = setup.rank;
  const auto from = [&](int peer) { return block_of(call, peer, rank); };
  const auto to = [&](int peer) { return block_of(call, rank, peer); };
  if (call.op == Operation::barrier) return;
  input_ = call.op == Operation::alltoall ? joined(setup.ranks, to) : to(0);
  const bool receives = call.op != Operation::reduce || rank == call.root;
  const bool in_place = call.op == Operation::bcast ? rank == call.root : call.in_place && receives;
  if (call.op != Operation::bcast && !in_place) send.emplace(input_, setup.send, setup.device);
  if (!receives) return;

  if (call.op == Operation::bcast) {
    expected_ = from(call.root);
  } else {
    expected_ = reduces(call.op) ? reduced(call, setup.ranks) : joined(setup.ranks, from);
  }
  Bytes before(expected_.size(), untouched);
  if (in_place) {
    const auto offset = static_cast<std::ptrdiff_t>(call.op == Operation::allgather ? rank * call.bytes : 0);
    std::ranges::copy(input_, before.begin() + offset);
  }
  receive.emplace(before, setup.receive, setup.device);
}

testing::AssertionResult RankBuffers::verify() const {
  if (send) {
    if (testing::AssertionResult intact = send->holds(input_); !intact) return intact << " in the send buffer";
  }
  return receive ? receive->holds(expected_) : testing::AssertionSuccess();
}

}  // namespace trimtab::simulation
