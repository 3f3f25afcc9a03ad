#include "coll/hierarchy/phases.hpp"

#include <functional>
#include <optional>

#include "coll/execution.hpp"
#include "coll/hierarchy/lineup.hpp"
#include "coll/policy.hpp"
#include "coll/registry.hpp"

namespace trimtab {
namespace {

// A single byte, which tells a codec what numbers it is part of.
const Layout& byte_of_floats(std::size_t float_bytes) {
  // Never destroyed, because MPI may be called from exit handlers.
  static const auto& layouts = *new std::array{Layout{1}, Layout{1, sizeof(float)}, Layout{1, sizeof(double)}};
  return layouts.at(float_bytes / sizeof(float));
}

bool share_an_address(const Buffer& one, const Buffer& other) {
  return one && other && std::less{}(one.base, other.base + other.count) &&
         std::less{}(other.base, one.base + one.count);
}

// A library need not offer every operation.
std::optional<Choice> choice_named(Operation op, std::string_view algorithm) {
  if (algorithm.empty()) return {};
  const Catalogue all = catalogue();
  for (std::size_t index = 0; index < all.size(); ++index) {
    if (all[index].op == op && all[index].name == algorithm) return standard_choice(all, index);
  }
  return {};
}

}  // namespace

Phases::Phases(Group& group, const Call& call, std::size_t network)
    : group_{group},
      call_{call},
      plan_{call.plan->for_phase(group.shape())},
      preferred_{network_algorithms.at(network)} {}

Operand Phases::describe(const std::byte* data, std::size_t bytes, const Shares* shares) const {
  Operand operand;
  operand.blocks = shares != nullptr ? shares->blocks() : Blocks::whole(bytes);
  if (shares != nullptr) bytes = shares->bytes();
  if (data == nullptr || bytes == 0) return operand;
  operand.base = const_cast<std::byte*>(data);
  // Other ranks' blocks may be of other types.
  operand.layout = &byte_of_floats(shares == nullptr || reduces(call_.op) ? call_.float_bytes : 0);
  operand.count = bytes;
  if (Driver* const driver = group_.resources().driver) operand.location = locate(data, bytes, *driver);
  return operand;
}

Task Phases::run(Phase phase) const {
  const Operation op = phase.op;
  const bool is_root = rank() == phase.root;
  if (starts_at_root(op) && !is_root) phase.input = nullptr;
  if (Flow{op, phase.root, size()}.sources_of(rank()).size() == 0) phase.output = nullptr;

  Request request{.op = op,
                  .bytes = phase.bytes,
                  .root = phase.root,
                  .input = describe(phase.input, phase.bytes, phase.sent),
                  .output = describe(phase.output, phase.bytes, phase.received),
                  .blocking = call_.blocking,
                  .is_phase = true,
                  .reduction = reduces(op) ? call_.reduction : nullptr};
  request.in_place = share_an_address(request.input, request.output);
  if (is_root || !has_root(op)) {
    for (const Shares* const shares : {phase.sent, phase.received}) {
      if (shares != nullptr) request.bytes = std::max(request.bytes, shares->largest_bytes());
    }
  }

  // Where counts are private, a rank with nothing to move cannot tell whether the others have.
  if (request.bytes == 0 && op != Operation::barrier && !has_private_counts(op)) co_return;
  if (size() == 1) {
    if (!request.input || !request.output || request.in_place) co_return;
    const PieceCopy whole{0, 0, request.output.count};
    co_await copy_pieces(group_.resources().driver, phase.output, phase.input, std::span{&whole, 1});
    co_return;
  }
  Execution execution{group_, plan_, request};
  if (const std::optional<Choice> choice = choice_named(op, preferred_)) execution.prefer(*choice);
  co_await execution.run();
}

Task Phases::barrier() const { return run({}); }

Task Phases::bcast(int root, const std::byte* input, std::byte* output, std::size_t bytes) const {
  return run({Operation::bcast, root, input, output, bytes});
}

Task Phases::reduce(int root, const std::byte* input, std::byte* output, std::size_t bytes) const {
  return run({Operation::reduce, root, input, output, bytes});
}

Task Phases::allreduce(const std::byte* input, std::byte* output, std::size_t bytes) const {
  return run({Operation::allreduce, 0, input, output, bytes});
}

Task Phases::gather(int root, const std::byte* input, std::byte* output, const Shares& shares) const {
  const Operation op = shares.are_even() ? Operation::gather : Operation::gatherv;
  return run({op, root, input, output, shares[rank()].bytes, nullptr, &shares});
}

Task Phases::scatter(int root, const std::byte* input, std::byte* output, const Shares& shares) const {
  const Operation op = shares.are_even() ? Operation::scatter : Operation::scatterv;
  return run({op, root, input, output, shares[rank()].bytes, &shares});
}

Task Phases::allgather(const std::byte* input, std::byte* output, const Shares& shares) const {
  const Operation op = shares.are_even() ? Operation::allgather : Operation::allgatherv;
  return run({op, 0, input, output, shares[rank()].bytes, nullptr, &shares});
}

Task Phases::reduce_scatter(const std::byte* input, std::byte* output, const Shares& shares) const {
  const Operation op = shares.are_even() ? Operation::reduce_scatter_block : Operation::reduce_scatter;
  return run({op, 0, input, output, shares[rank()].bytes, &shares});
}

Task Phases::alltoall(const std::byte* input, std::byte* output, const Shares& sent, const Shares& received) const {
  const Operation op = sent.are_even() ? Operation::alltoall : Operation::alltoallv;
  return run({op, 0, input, output, 0, &sent, &received});
}

Task Phases::hand_over(int from, int to, std::byte* data, std::size_t bytes) const {
  Shares shares;
  for (int giver = 0; giver < size(); ++giver) shares.append(giver == from ? bytes : 0);
  co_await gather(to, data, data, shares);
}

}  // namespace trimtab
