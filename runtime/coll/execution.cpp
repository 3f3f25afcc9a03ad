#include "coll/execution.hpp"

#include <algorithm>

#include "coll/entry.hpp"
#include "coll/registry.hpp"
#include "core/error.hpp"

namespace trimtab {
namespace {

std::uint16_t signature_of(const Request& request) {
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  const std::uint64_t arguments =
      static_cast<std::uint64_t>(request.op) << 56 ^ static_cast<std::uint64_t>(request.root) << 40 ^ request.bytes;
  return static_cast<std::uint16_t>(arguments * golden_ratio >> 48);
}

int ranks_on_fullest_gpu(const Team& team) {
  int most = 0;
  for (int rank = 0; rank + most < team.size(); ++rank) {
    int sharers = 0;
    for (int later = rank; later < team.size(); ++later) {
      sharers += team.intent(later)->gpu == team.intent(rank)->gpu ? 1 : 0;
    }
    most = std::max(most, sharers);
  }
  return most;
}

}  // namespace

Execution::Execution(const Resources& resources, const Group& group, const Plan& plan, const Request& request)
    : resources_{resources},
      plan_{plan},
      request_{request},
      facts_{.problem = {.op = request.op, .bytes = request.bytes, .shape = group.shape},
             .shared_memory = group.channel != nullptr,
             .element_bytes = 1} {
  if (group.channel != nullptr) {
    team_.emplace(*resources.node, *group.channel, signature_of(request));
    facts_.cross_memory = resources.node->cross_memory() != nullptr;
    facts_.largest_lease_bytes = resources.node->largest_lease_bytes();
  }
  if (const Reduction* const reduction = request.reduction) {
    facts_.element_bytes = reduction->element_bytes;
    facts_.reduces_on_device = reduction->arithmetic.has_value();
    facts_.native_is_exact = reduction->native_is_exact;
  }
}

Intent Execution::own_intent() const {
  const Device* const device = device_of(request_);
  if (device == nullptr) return {};
  MemoryKind memory = MemoryKind::device;
  for (const Buffer* buffer : {&request_.input, &request_.output}) {
    if (*buffer) memory = std::min(memory, buffer->location.kind);
  }
  const Device::Identity identity = device->identity();
  const bool ipc = identity.has_kernels && resources_.ipc != nullptr && resources_.ipc->worth_trying();
  return {memory, identity.mps, ipc, identity.gpu};
}

// One rank with pageable memory makes it a host call for all. So such a rank knows the answer without waiting, and
// host programs pay one local store for the agreement.
bool Execution::agreed() {
  Intent common{.memory = MemoryKind::device, .mps = true, .ipc = true};
  bool complete = true;
  for (int rank = 0; rank < team_->size(); ++rank) {
    const Intent* const intent = team_->intent(rank);
    if (intent == nullptr) {
      complete = false;
    } else if (intent->memory == MemoryKind::host) {
      return true;
    } else {
      common = {std::min(common.memory, intent->memory), common.mps && intent->mps, common.ipc && intent->ipc};
    }
  }
  if (!complete) return false;
  facts_.problem.memory = common.memory;
  facts_.problem.mps = common.mps;
  facts_.problem.ranks_per_gpu = ranks_on_fullest_gpu(*team_);
  facts_.ipc = common.ipc;
  return true;
}

void Execution::refuse(std::string_view reason) const {
  const Problem& problem = facts_.problem;
  throw Error{Fault::cannot_run,   "{}={} is forced, but cannot run on {} bytes of {} memory and {} ranks: {}",
              name(problem.op),    catalogue()[choice_.algorithm].name,
              problem.bytes,       name(problem.memory),
              problem.shape.ranks, reason};
}

void Execution::choose() {
  if (const std::optional<Choice>& forced = plan_.forced(request_.op)) {
    choice_ = *forced;
    if (const std::string_view reason = obstacle(choice_, facts_); !reason.empty()) refuse(reason);
  } else {
    rule_ = &plan_.select(facts_, rule_);
    choice_ = rule_->choice;
  }
}

bool Execution::keep_same_bits() {
  const std::string_view algorithm = entry(choice_.algorithm).same_bits;
  if (algorithm.empty()) return false;
  const std::optional<Arithmetic>& arithmetic = request_.reduction->arithmetic;
  if (arithmetic && !is_floating(arithmetic->scalar)) return false;  // any order gives the same
  choice_ = {find_algorithm(catalogue(), request_.op, algorithm),
             {.chunk_bytes = inline_bytes, .radix = choice_.parameters.radix}};
  return obstacle(choice_, facts_).empty();
}

Task Execution::recover(Operands& operands, const Withdrawal& withdrawal) {
  const bool forced = rule_ == nullptr;
  if (const auto shortage = withdrawal.shortage(); shortage && !forced) {
    resources_.node->notify_once(*shortage, fmt::format("{} {} gives way to another algorithm: {}", name(request_.op),
                                                        catalogue()[choice_.algorithm].name, withdrawal.what()));
  }
  co_await team_->regroup();
  co_await operands.restore();
  if (forced) refuse(withdrawal.what());
  if (entry(choice_.algorithm).substrate == Substrate::gpu) facts_.ipc = false;
  if (team_->out_of_attempts()) facts_.shared_memory = false;
  if (!keep_same_bits()) choose();
}

Task abandon_call(Node& node, Channel& channel) {
  Team team{node, channel, 0};
  co_await Until{[&] { return team.admitted(); }};
  team.announce({});
  team.fail();
}

Task Execution::run() {
  if (team_) {
    if (!team_->admitted()) co_await Until{[this] { return team_->admitted(); }};
    if (resources_.gpu_job) {
      const Intent intent = own_intent();
      team_->announce(intent);
      if (intent.memory != MemoryKind::host) co_await Until{[this] { return agreed(); }};
    }
  }

  for (choose();;) {
    const Entry& how = entry(choice_.algorithm);
    if (how.run == nullptr) {
      co_await request_.native->run(how.substrate == Substrate::native_exact);
      co_return;
    }

    Operands operands{resources_, request_, how, choice_.parameters};
    std::optional<Withdrawal> withdrawal;
    try {
      if (!operands.ready()) co_await operands.prepare();
      co_await how.run(*team_, operands.call());
    } catch (const Withdrawal& caught) {
      withdrawal = caught;
    } catch (...) {
      team_->fail();
      throw;
    }
    if (!withdrawal) {
      if (!operands.ready()) co_await operands.deliver();
      co_return;
    }
    co_await recover(operands, *withdrawal);
  }
}

}  // namespace trimtab
