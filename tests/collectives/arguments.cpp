#include "tests/collectives/arguments.hpp"

#include <dlfcn.h>

#include "tests/messages/harness.hpp"

#define ALL_FORMS(name, nonblocking_name) \
  AllForms { MPI_##name, MPI_##nonblocking_name, PERSISTENT_FORM(name), "MPIX_" #name "_enqueue", mode, request }

namespace scenario {
namespace {

template <typename Blocking, typename Nonblocking, typename Persistent>
struct AllForms {
  AllForms(Blocking first, Nonblocking second, Persistent third, const char* fourth, Mode chosen, MPI_Request* result)
      : blocking{first}, nonblocking{second}, persistent{third}, enqueued{fourth}, mode{chosen}, request{result} {}

  template <typename... Values>
  int operator()(Values... values) const {
    if (mode == Mode::blocking) return blocking(values...);
    if (mode == Mode::enqueued) return reinterpret_cast<Blocking>(::dlsym(RTLD_DEFAULT, enqueued))(values...);
    return mode == Mode::nonblocking ? nonblocking(values..., request) : persistent(values..., MPI_INFO_NULL, request);
  }

  Blocking blocking;
  Nonblocking nonblocking;
  Persistent persistent;
  const char* enqueued;  // by name, since Open MPI has none
  Mode mode;
  MPI_Request* request;
};

template <typename Value>
const Value* array_of(const std::vector<Value>& values) {
  return values.empty() ? static_cast<const Value*>(garbage_pointer()) : values.data();
}

#define WHOLE(side) arguments.side.data, arguments.side.count, arguments.side.type
#define BLOCKS(side) \
  arguments.side.data, array_of(arguments.side.counts), array_of(arguments.side.displacements), arguments.side.type
#define TYPED_BLOCKS(side, places) \
  arguments.side.data, array_of(arguments.side.counts), array_of(arguments.side.places), array_of(arguments.side.types)
#define OPERANDS(counts) \
  arguments.send.data, arguments.receive.data, counts, arguments.receive.type, arguments.reduction

int issue_among_neighbours(const Arguments& arguments, Mode mode, MPI_Request* request) {
  const MPI_Comm comm = arguments.comm;
  switch (arguments.op) {
    case Op::allgather: return ALL_FORMS(Neighbor_allgather, Ineighbor_allgather)(WHOLE(send), WHOLE(receive), comm);
    case Op::allgatherv:
      return ALL_FORMS(Neighbor_allgatherv, Ineighbor_allgatherv)(WHOLE(send), BLOCKS(receive), comm);
    case Op::alltoall: return ALL_FORMS(Neighbor_alltoall, Ineighbor_alltoall)(WHOLE(send), WHOLE(receive), comm);
    case Op::alltoallv: return ALL_FORMS(Neighbor_alltoallv, Ineighbor_alltoallv)(BLOCKS(send), BLOCKS(receive), comm);
    default:
      REQUIRE(arguments.op == Op::alltoallw);
      return ALL_FORMS(Neighbor_alltoallw, Ineighbor_alltoallw)(TYPED_BLOCKS(send, wide_displacements),
                                                                TYPED_BLOCKS(receive, wide_displacements), comm);
  }
}

bool passes_garbage() {
  static const bool passes = option("garbage") != "0";
  return passes;
}

}  // namespace

int issue(const Arguments& arguments, Mode mode, MPI_Request* request) {
  if (arguments.among_neighbours) return issue_among_neighbours(arguments, mode, request);
  const MPI_Comm comm = arguments.comm;
  const int root = arguments.root;
  const int count = arguments.receive.count;
  switch (arguments.op) {
    case Op::barrier: return ALL_FORMS(Barrier, Ibarrier)(comm);
    case Op::bcast: return ALL_FORMS(Bcast, Ibcast)(WHOLE(receive), root, comm);
    case Op::gather: return ALL_FORMS(Gather, Igather)(WHOLE(send), WHOLE(receive), root, comm);
    case Op::gatherv: return ALL_FORMS(Gatherv, Igatherv)(WHOLE(send), BLOCKS(receive), root, comm);
    case Op::scatter: return ALL_FORMS(Scatter, Iscatter)(WHOLE(send), WHOLE(receive), root, comm);
    case Op::scatterv: return ALL_FORMS(Scatterv, Iscatterv)(BLOCKS(send), WHOLE(receive), root, comm);
    case Op::allgather: return ALL_FORMS(Allgather, Iallgather)(WHOLE(send), WHOLE(receive), comm);
    case Op::allgatherv: return ALL_FORMS(Allgatherv, Iallgatherv)(WHOLE(send), BLOCKS(receive), comm);
    case Op::alltoall: return ALL_FORMS(Alltoall, Ialltoall)(WHOLE(send), WHOLE(receive), comm);
    case Op::alltoallv: return ALL_FORMS(Alltoallv, Ialltoallv)(BLOCKS(send), BLOCKS(receive), comm);
    case Op::alltoallw:
      return ALL_FORMS(Alltoallw, Ialltoallw)(TYPED_BLOCKS(send, displacements), TYPED_BLOCKS(receive, displacements),
                                              comm);
    case Op::reduce: return ALL_FORMS(Reduce, Ireduce)(OPERANDS(count), root, comm);
    case Op::allreduce: return ALL_FORMS(Allreduce, Iallreduce)(OPERANDS(count), comm);
    case Op::reduce_scatter:
      return ALL_FORMS(Reduce_scatter, Ireduce_scatter)(OPERANDS(array_of(arguments.receive.counts)), comm);
    case Op::reduce_scatter_block: return ALL_FORMS(Reduce_scatter_block, Ireduce_scatter_block)(OPERANDS(count), comm);
    case Op::scan: return ALL_FORMS(Scan, Iscan)(OPERANDS(count), comm);
    case Op::exscan: return ALL_FORMS(Exscan, Iexscan)(OPERANDS(count), comm);
  }
  return MPI_ERR_INTERN;
}

void* garbage_pointer() {
  static std::array<MPI_Aint, 64> zeros{};
  return passes_garbage() ? reinterpret_cast<void*>(0x18) : zeros.data();
}

SideArguments garbage_side() {
  if (!passes_garbage()) return {garbage_pointer(), 0, MPI_BYTE};
  return {garbage_pointer(), -7, static_cast<MPI_Datatype>(garbage_pointer())};
}

}  // namespace scenario
