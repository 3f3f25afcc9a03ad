#include "api/native_call.hpp"

#include <array>
#include <climits>
#include <optional>

#include "api/open_mpi.hpp"
#include "api/reductions.hpp"
#include "core/text.hpp"
#include "datatype/staged.hpp"

namespace trimtab {
namespace {

// Rewrites a count and a datatype as that many plain bytes, even past INT_MAX.
class AsBytes {
 public:
  AsBytes(const Layout& layout, int& count, MPI_Datatype& type) {
    const std::size_t bytes = static_cast<std::size_t>(count) * layout.bytes();
    count = static_cast<int>(bytes <= INT_MAX ? bytes : 1);
    type = bytes <= INT_MAX ? MPI_BYTE : make_large(bytes);
  }
  AsBytes(const AsBytes&) = delete;
  AsBytes& operator=(const AsBytes&) = delete;
  ~AsBytes() {
    if (large_ != MPI_DATATYPE_NULL) open_mpi().type_free(&large_);
  }

 private:
  MPI_Datatype make_large(std::size_t bytes) {
    std::array<MPI_Datatype, 2> types{MPI_DATATYPE_NULL, MPI_BYTE};
    check_mpi(PMPI_Type_contiguous(gibibyte, MPI_BYTE, types.data()));
    const std::array counts{static_cast<int>(bytes / gibibyte), static_cast<int>(bytes % gibibyte)};
    const std::array<MPI_Aint, 2> offsets{0, static_cast<MPI_Aint>(bytes - bytes % gibibyte)};
    check_mpi(PMPI_Type_create_struct(2, counts.data(), offsets.data(), types.data(), &large_));
    open_mpi().type_free(types.data());
    check_mpi(PMPI_Type_commit(&large_));
    return large_;
  }

  MPI_Datatype large_ = MPI_DATATYPE_NULL;
};

bool out_of_reach(const Buffer& buffer) { return buffer && !cpu_can_access(buffer.location.kind); }

Task pass_on(const MpiCall& call) {
  check_mpi(call_open_mpi(call));
  co_return;
}

}  // namespace

Task NativeCall::run(bool with_own_loop) {
  const bool as_is = !with_own_loop && call_.op != Operation::bcast && !out_of_reach(request_.input) &&
                     !out_of_reach(request_.output) && (!request_.in_place || call_.send == MPI_IN_PLACE);
  return as_is ? pass_on(call_) : run_adapted(with_own_loop);
}

Task NativeCall::run_adapted(bool with_own_loop) {
  MpiCall call = call_;
  const bool is_bcast = call.op == Operation::bcast;
  // An operation must see elements as their datatype lays them out. Moved data only needs its bytes in order.
  const Arrangement arrangement = reduces(call.op) ? Arrangement::mirrored : Arrangement::packed;

  std::optional<Staged> send;
  std::optional<AsBytes> send_bytes;
  if (request_.in_place) {
    call.send = MPI_IN_PLACE;
  } else if (!is_bcast && out_of_reach(request_.input)) {
    send = Staged::on_host(request_.input, arrangement, pool_);
    call.send = send->data();
    if (!reduces(call.op)) send_bytes.emplace(*request_.input.layout, call.send_count, call.send_type);
    co_await send->load();
  }

  // Open MPI cuts a broadcast into segments by elements, which goes wrong when the ranks' datatypes differ.
  const Buffer& received = is_bcast && request_.input ? request_.input : request_.output;
  const bool needs_bytes = is_bcast && received && !comm_.has_strangers;
  std::optional<Staged> receive;
  std::optional<AsBytes> receive_bytes;
  if (out_of_reach(received) || (needs_bytes && !received.is_dense())) {
    receive = Staged::on_host(received, arrangement, pool_);
    if (request_.in_place || !request_.output) co_await receive->load();
  }
  if (receive || needs_bytes) {
    call.receive = receive ? receive->data() : received.first_byte();
    if (!reduces(call.op)) receive_bytes.emplace(*received.layout, call.receive_count, call.receive_type);
  }

  std::optional<LoopOperation> loop;
  if (with_own_loop) call.reduction = loop.emplace(*request_.reduction->arithmetic).get();
  check_mpi(call_open_mpi(call));
  if (receive && request_.output) co_await receive->store();
}

}  // namespace trimtab
