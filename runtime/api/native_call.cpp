#include "api/native_call.hpp"

#include <climits>
#include <optional>
#include <vector>

#include "api/as_bytes.hpp"
#include "api/open_mpi.hpp"
#include "api/reductions.hpp"
#include "core/overlap.hpp"
#include "datatype/staged.hpp"

namespace trimtab {
namespace {

bool fits_int(const Buffer& buffer) { return !buffer || buffer.packed_bytes() <= INT_MAX; }

Task pass_on(const MpiCall& call) {
  check_mpi(call_open_mpi(call));
  co_return;
}

// Open MPI misplaces the block of a lone rank's Alltoallw.
bool has_lone_typed_block(const MpiCall& call, const Communicator& comm) {
  return call.op == Operation::alltoallw && !call.to_neighbours && !comm.is_inter && comm.peers == 1;
}

bool is_padded_run(MPI_Datatype type) {
  MPI_Count bytes = 0;
  MPI_Count unused = 0;
  MPI_Count extent = 0;
  MPI_Count true_extent = 0;
  PMPI_Type_size_x(type, &bytes);
  PMPI_Type_get_extent_x(type, &unused, &extent);
  PMPI_Type_get_true_extent_x(type, &unused, &true_extent);
  return bytes == true_extent && bytes != extent;
}

// It copies a rank's own block from one datatype to another in pieces. If the elements sent are padded runs, and the
// last piece is only the end of one, that piece is lost. No copy helps where listed blocks are too large to repack.
bool may_lose_own_tail(const MpiCall& call, const Request& request, const Communicator& comm) {
  constexpr std::size_t piece_bytes = 64 * kibibyte;
  const Operand& input = request.input;
  if (!input || input.packed_bytes() <= piece_bytes || input.is_dense() || request.in_place || reduces(call.op) ||
      call.op == Operation::bcast || call.to_neighbours || comm.is_inter) {
    return false;
  }
  if (varies(call.op) && !(fits_int(input) && fits_int(request.output))) return false;
  if (call.op != Operation::alltoallw) return is_padded_run(call.send_type);
  return call.send_blocks.counts[comm.rank] > 0 && is_padded_run(call.send_blocks.types[comm.rank]);
}

// Its non-blocking all-to-alls go wrong in place.
bool needs_input_apart(const MpiCall& call, const Request& request) {
  return request.in_place && transposes(call.op) && call.form != Form::blocking;
}

// Open MPI cuts a broadcast or a gather into segments by elements, and sizes an allgatherv by the send type and the
// receive counts. All three go wrong when datatypes differ, as they do once one rank has made a copy. So
// do Gatherv and Scatterv between two groups, where a leader reads the others' counts as being of its own type.
bool needs_bytes(const MpiCall& call, const Communicator& comm) {
  if (comm.has_strangers || call.to_neighbours) return false;
  if (comm.is_inter && call.form == Form::blocking && varies(call.op) && has_root(call.op)) return true;
  return call.op == Operation::bcast ||
         (call.form == Form::blocking && is_one_of<Operation::gather, Operation::allgatherv>(call.op));
}

// The arguments that describe one of a call's two buffers.
struct SideArguments {
  const void* base;
  int& count;
  MPI_Datatype& type;
  BlockArguments& blocks;
  int listed_blocks;  // 0 unless `blocks` is in use
};

// A buffer's copy in host memory, and the arguments that describe it.
class HostCopy {
 public:
  // An operation must see elements as their datatype lays them out. Moved data only needs its bytes in order, as long
  // as their number fits MPI's arguments. Returns the base to pass.
  std::byte* make(const Operand& operand, const SideArguments& side, bool mirrors, Pool& pool) {
    staged_ = Staged::on_host(operand, mirrors ? Arrangement::mirrored : Arrangement::packed, pool);
    if (mirrors) return displace(staged_->data(), displace(side.base, 0) - operand.base);
    describe_in_bytes(operand, side);
    return staged_->data();
  }

  // For a buffer that is packed, or has been.
  void describe_in_bytes(const Operand& operand, const SideArguments& side) {
    if (side.listed_blocks == 0) {
      as_bytes_.emplace(operand.blocks[0].bytes, side.count, side.type);
    } else {
      list_in_bytes(operand, side);
    }
  }

  // Open MPI reads a w collective's types until the call has ended, and its Fortran bindings may free them sooner.
  void keep_types(const SideArguments& side) {
    if (side.blocks.types == nullptr || !types_.empty()) return;
    types_.assign(side.blocks.types, side.blocks.types + side.listed_blocks);
    if (!types_.empty()) side.blocks.types = types_.data();
  }

  [[nodiscard]] const std::optional<Staged>& staged() const { return staged_; }

 private:
  void list_in_bytes(const Operand& operand, const SideArguments& side) {
    for (int block = 0; block < side.listed_blocks; ++block) {
      counts_.push_back(static_cast<int>(operand.blocks[block].bytes));
      displacements_.push_back(static_cast<int>(operand.blocks[block].offset));
    }
    wide_displacements_.assign(displacements_.begin(), displacements_.end());
    types_.assign(counts_.size(), MPI_BYTE);
    side.type = MPI_BYTE;
    side.blocks = {counts_.data(), displacements_.data(), types_.data(), wide_displacements_.data()};
  }

  std::optional<Staged> staged_;
  std::optional<AsBytes> as_bytes_;
  std::vector<int> counts_;
  std::vector<int> displacements_;
  std::vector<MPI_Aint> wide_displacements_;
  std::vector<MPI_Datatype> types_;
};

}  // namespace

class NativeCall::Adapted {
 public:
  Adapted(const NativeCall& native, bool with_own_loop)
      : call{native.call_}, request_{native.arguments_.request()}, comm_{native.comm_}, pool_{native.pool_} {
    const auto listed = [&](bool is_split, int blocks) {
      return is_split && varies(call.op) && !reduces(call.op) ? blocks : 0;
    };
    const bool is_apart = needs_input_apart(call, request_);
    if (is_apart) take_send_arguments_from_receive();
    if (request_.in_place) call.send = is_apart ? call.receive : MPI_IN_PLACE;
    const SideArguments sent{call.send, call.send_count, call.send_type, call.send_blocks,
                             listed(splits_input(call.op), native.arguments_.destinations())};
    const SideArguments received{call.receive, call.receive_count, call.receive_type, call.receive_blocks,
                                 listed(splits_output(call.op), native.arguments_.sources())};

    const bool sends_apart = call.op != Operation::bcast && (!request_.in_place || is_apart);
    if (is_apart) {
      // With no data, any address but the output's will do.
      call.send = request_.input ? send_.make(request_.input, sent, varies(call.op) && !fits_int(request_.input), pool_)
                                 : static_cast<const void*>(this);
    } else if (sends_apart) {
      call.send = adapt(send_, request_.input, sent);
    }
    adapt_receive(received, !sends_apart);
    if (call.send == MPI_IN_PLACE) take_send_arguments_from_receive();
    send_.keep_types(sent);
    receive_.keep_types(received);
    if (with_own_loop) call.reduction = loop_.emplace(request_.reduction->arithmetic.value_or(Arithmetic{})).get();
  }

  Task load() const {
    if (const auto& copy = send_.staged()) co_await copy->load();
    if (const auto& copy = receive_.staged(); copy && loads_receive_) co_await copy->load();
  }

  Task store() const {
    if (const auto& copy = receive_.staged(); copy && request_.output) co_await copy->store();
  }

  [[nodiscard]] bool owns_nothing() const {
    return !send_.staged() && !receive_.staged() && !loop_ && fits_int(request_.input) && fits_int(request_.output);
  }

  MpiCall call;

 private:
  // Returns the base to pass.
  void* adapt(HostCopy& copy, const Operand& operand, const SideArguments& side) {
    const bool in_bytes = needs_bytes(call, comm_) && (call.op != Operation::allgatherv || fits_int(request_.output));
    if (!operand && in_bytes && side.listed_blocks == 0) copy.describe_in_bytes(operand, side);
    if (!operand) return const_cast<void*>(side.base);
    const bool is_at_risk =
        has_lone_typed_block(call, comm_) || (&copy == &send_ && may_lose_own_tail(call, request_, comm_));
    if (operand.is_on_gpu() || is_at_risk || (in_bytes && !operand.is_dense())) {
      return copy.make(operand, side,
                       reduces(call.op) || (varies(call.op) && !(fits_int(operand) && fits_int(request_.output))),
                       pool_);
    }
    if (!in_bytes) return const_cast<void*>(side.base);
    copy.describe_in_bytes(operand, side);
    return operand.first_byte();
  }

  // MPI ignores them in place, and Open MPI does not always.
  void take_send_arguments_from_receive() {
    call.send_count = call.receive_count;
    call.send_type = call.receive_type;
    call.send_blocks = call.receive_blocks;
  }

  void adapt_receive(const SideArguments& side, bool holds_input) {
    const bool is_bcast = call.op == Operation::bcast;
    const bool is_unused = call.op == Operation::exscan && !request_.output && !holds_input;
    const bool is_input = holds_input && request_.input && (is_bcast || reduces(call.op));
    const Operand& held = is_input || is_unused ? request_.input : request_.output;
    // A neighbour that does not exist leaves its block as it is.
    loads_receive_ = is_input || request_.in_place || call.to_neighbours;
    if (is_unused && held) {
      const SideArguments like_input{held.base, side.count, side.type, side.blocks, 0};
      call.receive = receive_.make(held, like_input, true, pool_);
    } else {
      call.receive = adapt(receive_, held, side);
    }
  }

  const Request& request_;
  const Communicator& comm_;
  Pool& pool_;
  HostCopy send_;
  HostCopy receive_;
  bool loads_receive_ = false;
  std::optional<LoopOperation> loop_;
};

NativeCall::NativeCall(const MpiCall& call, const Arguments& arguments, const Communicator& comm, Pool& pool)
    : call_{call}, arguments_{arguments}, comm_{comm}, pool_{pool} {}

NativeCall::~NativeCall() {
  if (call_.form == Form::persistent && request_ != MPI_REQUEST_NULL) open_mpi().request_free(&request_);
}

bool NativeCall::needs_adapting(bool with_own_loop) const {
  const Request& request = arguments_.request();
  return with_own_loop || needs_bytes(call_, comm_) || request.input.is_on_gpu() || request.output.is_on_gpu() ||
         (request.in_place && (call_.send != MPI_IN_PLACE || !reduces(call_.op))) ||
         has_lone_typed_block(call_, comm_) || may_lose_own_tail(call_, request, comm_);
}

const MpiCall* NativeCall::as_passed() const {
  if (!adapted_) return &call_;
  return adapted_->owns_nothing() ? &adapted_->call : nullptr;
}

void NativeCall::prepare(bool with_own_loop) {
  adapted_ = std::make_unique<Adapted>(*this, with_own_loop);
  adapted_->call.request = &request_;
  if (call_.form == Form::persistent) check_mpi(call_open_mpi(adapted_->call));
}

void NativeCall::start(const World& world) {
  // Progress just before Open MPI's call could let a pending MPI_Comm_idup overtake it on this rank alone.
  Task loading = adapted_->load();
  advance(loading);
  if (loading.done()) {
    loading.get();
  } else {
    world.complete(std::move(loading));
  }
  check_mpi(call_.form == Form::persistent ? open_mpi().start(&request_) : call_open_mpi(adapted_->call));
}

Task NativeCall::run(bool with_own_loop) {
  return adapted_ || needs_adapting(with_own_loop) ? run_adapted(with_own_loop) : pass_on(call_);
}

Task NativeCall::run_adapted(bool with_own_loop) {
  if (call_.form == Form::blocking) {
    prepare(with_own_loop);
    co_await adapted_->load();
    check_mpi(call_open_mpi(adapted_->call));
  } else {
    co_await Until{[this] { return has_completed(request_); }};
  }
  co_await adapted_->store();
}

}  // namespace trimtab
