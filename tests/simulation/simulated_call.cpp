#include "tests/simulation/simulated_call.hpp"

#include <array>
#include <cstring>

#include "coll/registry.hpp"

namespace trimtab::simulation {
namespace {

class AffineFold final : public CustomFold {
 public:
  explicit AffineFold(std::size_t element_bytes) : element_bytes_{element_bytes} {}

  void fold(Sources sources, std::byte* output, std::size_t bytes) const override {
    ensure(bytes % element_bytes_ == 0, "reduced data is cut between elements");
    for (std::size_t at = 0; at < bytes; at += 2 * word_bytes) {
      std::array<std::uint32_t, 2> left{};
      std::array<std::uint32_t, 2> right{1, 0};
      for (std::size_t index = sources.size(); index-- > 0;) {
        std::memcpy(left.data(), sources[index] + at, sizeof left);
        compose_affine(left.data(), right.data());
      }
      std::memcpy(output + at, right.data(), sizeof right);
    }
  }

 private:
  std::size_t element_bytes_;
};

// Of one word and the gap after it.
Layout spread_word() {
  Layout layout{word_bytes};
  layout.set_extent(2 * word_bytes);
  return layout;
}

}  // namespace

class SimulatedCall::Rank final : public Native {
 public:
  Rank(Process& process, SimulatedCommunicator& comm, const Case& call, const RankBuffers::Setup& setup)
      : buffers{call, setup}, process_{process}, comm_{comm}, rank_{setup.rank}, affine_{call.element_bytes} {
    reduction_ = {.element_bytes = call.element_bytes, .custom = &affine_};
    if (call.commutes()) {
      const Arithmetic sum{Scalar::u32, Operator::sum};
      reduction_ = {.element_bytes = word_bytes, .arithmetic = sum, .loop = host_fold(sum)};
    }
    const std::size_t all_bytes = call.bytes * comm.size();
    const bool exchanges = call.op == Operation::allgather || call.op == Operation::alltoall;
    request_ = {.op = call.op,
                .bytes = call.bytes,
                .root = has_root(call.op) ? call.root : 0,
                .input = describe(buffers.send, call.op == Operation::alltoall ? all_bytes : call.bytes),
                .output = describe(buffers.receive, exchanges ? all_bytes : call.bytes),
                .reduction = reduces(call.op) ? &reduction_ : nullptr,
                .native = this};
    if (call.op == Operation::bcast) {
      if (rank_ == call.root) std::swap(request_.input, request_.output);
    } else if (buffers.receive && !buffers.send) {
      request_.in_place = true;
      request_.input = request_.output;
      if (call.op == Operation::allgather) {
        request_.input.count /= comm.size();
        request_.input.base += rank_ * request_.input.count * request_.input.layout->extent();
      }
    }
  }

  Task start(const Plan& plan) {
    call_number_ = comm_.calls_started[rank_]++;
    if (process_.ipc) process_.ipc->tidy();
    execution_.emplace(process_.resources, comm_.groups[rank_], plan, request_);
    return finish();
  }

  // Every rank deposits its input, and computes its own result once all have.
  Task run(bool /*with_own_loop*/) override {
    Bytes own;
    if (request_.input) {
      const Staged input = Staged::on_host(request_.input, Arrangement::packed, process_.pool);
      co_await input.load();
      own.assign(input.data(), input.data() + request_.input.packed_bytes());
    }
    std::map<int, Bytes>& inputs = comm_.native_inputs[call_number_];
    inputs[rank_] = own;
    co_await Until{[&] { return inputs.size() == comm_.members.size(); }};
    if (!request_.output) co_return;
    const Staged output = Staged::on_host(request_.output, Arrangement::packed, process_.pool);
    combine(inputs, output.data());
    co_await output.store();
  }

  RankBuffers buffers;
  std::optional<Outcome> outcome;
  std::optional<Error> error;

 private:
  Buffer describe(const std::optional<TestBuffer>& buffer, std::size_t bytes) {
    if (!buffer) return {};
    const Layout& layout = buffer->placement().strided ? strided_ : dense_;
    return {buffer->data(), &layout, bytes / layout.bytes(),
            process_.driver ? process_.driver->locate(buffer->data()) : Location{}};
  }

  void combine(const std::map<int, Bytes>& inputs, std::byte* output) const {
    const std::size_t bytes = request_.bytes;
    std::vector<const std::byte*> sources;
    for (const auto& [rank, input] : inputs) {
      if (!input.empty()) sources.push_back(input.data() + (request_.op == Operation::alltoall ? rank_ * bytes : 0));
    }
    if (reduces(request_.op)) {
      reduction_.fold(sources, output, bytes);
    } else {
      for (std::size_t index = 0; index < sources.size(); ++index)
        copy_bytes(output + index * bytes, sources[index], bytes);
    }
  }

  Task finish() {
    try {
      co_await execution_->run();
      outcome = execution_->outcome();
    } catch (const Error& caught) {
      error = caught;
    }
    execution_.reset();
  }

  Process& process_;
  SimulatedCommunicator& comm_;
  int rank_;
  Layout dense_{1};
  Layout strided_ = spread_word();
  AffineFold affine_;
  Reduction reduction_;
  Request request_;
  std::size_t call_number_ = 0;
  std::optional<Execution> execution_;
};

SimulatedCall::SimulatedCall(Cluster& cluster, SimulatedCommunicator& comm, const Case& call, const Policy& policy,
                             const Placer& placer)
    : cluster_{cluster}, call_{call}, plan_{policy, comm.groups.front().shape} {
  for (int rank = 0; rank < comm.size(); ++rank) {
    Process& process = cluster.process(comm.members[rank]);
    const Placements placements = placer(rank);
    const RankBuffers::Setup setup{rank, comm.size(), placements.send, placements.receive, process.device};
    ranks_.push_back(std::make_unique<Rank>(process, comm, call, setup));
  }
}

SimulatedCall::~SimulatedCall() = default;

Task SimulatedCall::start(int rank) { return ranks_[rank]->start(plan_); }

std::vector<Task> SimulatedCall::start_all() {
  std::vector<Task> tasks;
  tasks.reserve(ranks_.size());
  for (const auto& rank : ranks_) tasks.push_back(rank->start(plan_));
  return tasks;
}

testing::AssertionResult SimulatedCall::verify() const {
  for (std::size_t index = 0; index < ranks_.size(); ++index) {
    const Rank& rank = *ranks_[index];
    testing::AssertionResult result = rank.buffers.verify();
    if (!rank.outcome) {
      result = testing::AssertionFailure() << (rank.error ? rank.error->what() : "it did not finish");
    } else if (rank.outcome->choice != outcome().choice || rank.outcome->problem != outcome().problem) {
      result = testing::AssertionFailure() << "it chose differently";
    }
    if (!result) return result << " on rank " << index << " of " << ranks_.size() << ": " << call_;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult SimulatedCall::run_and_verify() {
  testing::AssertionResult ended = cluster_.run(start_all());
  return ended ? verify() : ended << ": " << call_;
}

Outcome SimulatedCall::outcome() const { return ranks_.front()->outcome.value(); }
std::string_view SimulatedCall::algorithm() const { return catalogue()[outcome().choice.value().algorithm].name; }
bool SimulatedCall::finished(int rank) const { return ranks_[rank]->outcome.has_value(); }
RankBuffers& SimulatedCall::buffers(int rank) { return ranks_[rank]->buffers; }

std::optional<Fault> SimulatedCall::fault(int rank) const {
  const std::optional<Error>& error = ranks_[rank]->error;
  return error ? std::optional{error->fault()} : std::nullopt;
}

Policy forcing(const Choice& choice) {
  static const Policy unforced;
  Policy policy = unforced;
  policy.force(choice);
  return policy;
}

Policy with_rules(std::string_view rules) {
  const std::string text = fmt::format(R"({{"format": "trimtab-table", "version": 1, "rules": [{}]}})", rules);
  return Policy{parse_table(text, "test", catalogue()).rules};
}

}  // namespace trimtab::simulation
