#include "bench/coll/testbed.hpp"

#include <unistd.h>

#include "bench/harness/clock.hpp"
#include "bench/harness/statistics.hpp"
#include "coll/registry.hpp"
#include "core/error.hpp"

namespace trimtab {
namespace {

// Mirrors, the runtime's scratch space and Open MPI's come on top of the buffers.
bool fits_the_node(std::size_t bytes_per_rank, int ranks) {
  const auto node_bytes = static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  return bytes_per_rank <= node_bytes / 4 / static_cast<std::size_t>(ranks);
}

// The runtime's message names the call before the obstacle, and a row of results names it already.
std::string_view obstacle_in(std::string_view message) {
  const std::size_t colon = message.rfind(": ");
  return colon == std::string_view::npos ? message : message.substr(colon + 2);
}

MpiCall describe_call(const Cell& cell, std::byte* send, std::byte* receive, int root) {
  const bool sums = reduces(cell.op);
  const int count = static_cast<int>(sums ? cell.bytes / sizeof(float) : cell.bytes);
  const MPI_Datatype type = sums ? MPI_FLOAT : MPI_BYTE;
  return {cell.op, send, count, type, receive, count, type, sums ? MPI_SUM : MPI_OP_NULL, root, MPI_COMM_WORLD};
}

}  // namespace

Testbed::Testbed(Crew& crew, Runtime& runtime, Device* device, std::vector<Rule> table_rules)
    : crew_{crew}, runtime_{runtime}, device_{device}, table_policy_{std::move(table_rules)} {}

Reply Testbed::measure(const Query& query) {
  if (query.cell != cell_) enter(query.cell);
  Reply reply;
  std::vector<Subject*> subjects;
  for (const std::string& candidate : query.candidates) {
    subjects.push_back(&checked_subject(candidate, query.checks));
    reply.timings.push_back(subjects.back()->verdict);
  }
  reply.ranks_per_gpu = problem_.ranks_per_gpu;
  reply.mps = problem_.mps;
  reply.handling_seconds = estimate(std::exchange(handling_seconds_, {})).median;
  prepared_.reset();

  std::function<void()> before_call;
  if (query.reuse == Reuse::rewritten) before_call = [this] { buffers_->rewrite(); };
  sample_in_turns(reply.timings, query, crew_.ranks(), [&](std::size_t candidate, std::size_t calls) {
    Subject& subject = *subjects[candidate];
    return crew_.time(calls, before_call, [&] {
      call(subject.plan, subject.next_root);
      if (++subject.next_root == crew_.ranks()) subject.next_root = 0;
    });
  });
  return reply;
}

void Testbed::enter(const Cell& cell) {
  ensure(cell.memory == MemoryKind::host || device_ != nullptr, "a job without a GPU was asked for GPU memory");
  cell_ = cell;
  subjects_.clear();
  problem_ = {};
  buffers_ = &buffers_by_kind_.try_emplace(cell.memory, cell.memory, device_).first->second;
  const std::size_t send_size = send_bytes(cell, crew_.ranks());
  const std::size_t receive_size = receive_bytes(cell, crew_.ranks());
  lack_.clear();
  if (!fits_the_node(send_size + receive_size, crew_.ranks())) {
    lack_ = "the buffers would take more than a quarter of the node's memory";
  } else if (!buffers_->resize(send_size, receive_size)) {
    lack_ = "there is no memory left for the buffers";
  }
  lack_ = crew_.first_text(lack_);
}

const Plan* Testbed::plan_for(const std::string& candidate) {
  if (candidate == open_mpi_candidate) return nullptr;
  const std::pair key{cell_->op, candidate};
  if (const auto known = plans_.find(key); known != plans_.end()) return &known->second;
  Policy policy = candidate == table_candidate ? table_policy_ : default_policy_;
  if (candidate != table_candidate && candidate != default_candidate) {
    policy.force(parse_choice(catalogue(), cell_->op, candidate));
  }
  return &plans_.try_emplace(key, policy, runtime_.shape(MPI_COMM_WORLD)).first->second;
}

Testbed::Subject& Testbed::checked_subject(const std::string& candidate, int checks) {
  const auto [entry, is_new] = subjects_.try_emplace(candidate);
  Subject& subject = entry->second;
  if (!is_new) return subject;
  subject.plan = plan_for(candidate);
  subject.verdict = {
      .candidate = candidate, .status = lack_.empty() ? Status::timed : Status::skipped, .reason = lack_};
  try {
    for (int done = 0; done < checks && subject.verdict.status == Status::timed; ++done) check(subject);
  } catch (const Error& error) {
    if (error.fault() != Fault::cannot_run) throw;
    subject.verdict.status = Status::skipped;
    subject.verdict.reason = obstacle_in(error.what());
  }
  return subject;
}

void Testbed::check(Subject& subject) {
  const double start = steady_seconds();
  if (!prepared_) {
    ++trials_;
    const auto root = static_cast<int>(trials_ % static_cast<std::uint64_t>(crew_.ranks()));
    prepared_ = Trial{*cell_, crew_.ranks(), crew_.rank(), root, trials_};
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
  subject.verdict.reason = crew_.first_text(fault);
  if (!subject.verdict.reason.empty()) subject.verdict.status = Status::wrong;
  if (outcome && outcome->choice) {
    subject.verdict.ran = format_choice(catalogue(), *outcome->choice);
    problem_ = outcome->problem;
  }
}

std::optional<Outcome> Testbed::call(const Plan* plan, int root) {
  const Operation op = cell_->op;
  const bool is_root = crew_.rank() == root;
  const bool broadcasts = op == Operation::bcast && is_root;
  if (plan != nullptr) {
    std::byte* const send = buffers_->send();
    return runtime_.run(describe_call(*cell_, send, broadcasts ? send : buffers_->receive(), root), plan);
  }
  std::byte* const send = buffers_->host_send();
  if (op != Operation::bcast || is_root) buffers_->send_to_host();
  call_open_mpi(describe_call(*cell_, send, broadcasts ? send : buffers_->host_receive(), root));
  if (!broadcasts && (op != Operation::reduce || is_root)) buffers_->receive_from_host();
  return {};
}

}  // namespace trimtab
