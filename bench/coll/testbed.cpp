#include "bench/coll/testbed.hpp"

#include <fmt/core.h>

#include "bench/harness/clock.hpp"
#include "coll/registry.hpp"

namespace trimtab {
namespace {

MpiCall describe_call(const Cell& cell, std::byte* send, std::byte* receive, int root) {
  const bool sums = reduces(cell.op);
  const int count = static_cast<int>(sums ? cell.bytes / sizeof(float) : cell.bytes);
  const MPI_Datatype type = sums ? MPI_FLOAT : MPI_BYTE;
  return {cell.op, send, count, type, receive, count, type, sums ? MPI_SUM : MPI_OP_NULL, root, MPI_COMM_WORLD};
}

}  // namespace

bool CollectiveTestbed::enter() {
  prepared_.reset();
  buffers_ = &buffers_of(cell_.memory);
  return buffers_->resize(send_bytes(cell_, crew_.ranks()), receive_bytes(cell_, crew_.ranks()));
}

Batch CollectiveTestbed::time(Subject& subject, std::size_t calls, const std::function<void()>& before_call) {
  prepared_.reset();
  return crew_.time(calls, before_call, [&] {
    call(subject.plan, subject.next_root);
    if (++subject.next_root == crew_.ranks()) subject.next_root = 0;
  });
}

void CollectiveTestbed::check(Subject& subject) {
  const double start = steady_seconds();
  if (!prepared_) {
    ++trials_;
    const auto root = static_cast<int>(trials_ % static_cast<std::uint64_t>(crew_.ranks()));
    prepared_ = Trial{cell_, crew_.ranks(), crew_.rank(), root, trials_};
    buffers_->prepare(*prepared_);
  }
  const Trial trial = *prepared_;
  const double preparing_seconds = steady_seconds() - start;

  std::optional<Outcome> outcome;
  const auto run = [&] { outcome = call(subject.plan, trial.root); };
  std::string fault;
  if (trial.cell.op != Operation::barrier) {
    run();
  } else if (!crew_.holds_back(trial.root, run)) {
    fault = fmt::format("rank {} left before every rank had entered", trial.rank);
  }
  prepared_.reset();

  const double returned = steady_seconds();
  fault = buffers_->inspect(trial).value_or(fault);
  handling_seconds_.push_back(preparing_seconds + steady_seconds() - returned);
  judge(subject, fault);
  if (outcome && outcome->choice) {
    subject.verdict.ran = format_choice(catalogue(), *outcome->choice);
    problem_ = outcome->problem;
  }
}

std::optional<Outcome> CollectiveTestbed::call(const Plan* plan, int root) {
  const Operation op = cell_.op;
  const bool is_root = crew_.rank() == root;
  const bool broadcasts = op == Operation::bcast && is_root;
  if (plan != nullptr) {
    std::byte* const send = buffers_->send();
    return runtime_.run(describe_call(cell_, send, broadcasts ? send : buffers_->receive(), root), plan);
  }
  std::byte* const send = buffers_->host_send();
  if (op != Operation::bcast || is_root) buffers_->send_to_host();
  call_open_mpi(describe_call(cell_, send, broadcasts ? send : buffers_->host_receive(), root));
  if (!broadcasts && (op != Operation::reduce || is_root)) buffers_->receive_from_host();
  return {};
}

}  // namespace trimtab
