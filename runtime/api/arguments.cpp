#include "api/arguments.hpp"

#include "api/open_mpi.hpp"

namespace trimtab {

Handles::Handles(MPI_Comm quiet_comm)
    : datatypes{quiet_comm},
      type_holds{open_mpi().type_free, MPI_DATATYPE_NULL},
      op_holds{open_mpi().op_free, MPI_OP_NULL},
      comm_holds{[](MPI_Comm* comm) { return Communicators::free(comm, open_mpi().comm_free); }, MPI_COMM_NULL} {}

Arguments::Arguments(const MpiCall& call, const Communicator& comm, Handles& handles, const Resources& resources)
    : call_{call}, comm_{comm}, handles_{handles}, resources_{resources}, request_{.op = call.op}, form_{read()} {}

const Datatype* Arguments::find_type(MPI_Datatype type) {
  if (const Datatype* const known = handles_.datatypes.predefined(type)) return known;
  type_holds_[type_holds_.front() ? 1 : 0].emplace(handles_.type_holds, type);
  return handles_.datatypes.derived(type);
}

// False if the buffer cannot be one.
bool Arguments::describe(Buffer& buffer, const void* base, std::size_t count, const Datatype& type) const {
  if (base == MPI_IN_PLACE) return false;
  if (count == 0 || type.layout->bytes() == 0) return true;
  buffer.base = static_cast<std::byte*>(const_cast<void*>(base));
  buffer.layout = type.layout.get();
  buffer.count = count;
  if (resources_.driver != nullptr) buffer.location = locate(buffer, *resources_.driver);
  return buffer.first_byte() != nullptr;
}

Arguments::Form Arguments::read() {
  Form form = Form::regular;
  if (call_.op != Operation::barrier) {
    if (call_.receive_count < 0) return Form::as_is;
    if (has_root(call_.op)) {
      const bool is_rank = call_.root >= 0 && call_.root < comm_.peers;
      if (!is_rank && !(comm_.is_inter && call_.root == MPI_ROOT)) return Form::as_is;
      request_.root = call_.root;
    }
    if (call_.op == Operation::bcast) {
      form = read_bcast();
    } else {
      form = reduces(call_.op) ? read_reduction() : read_exchange();
    }
    if (form == Form::regular && request_.bytes == 0) form = Form::empty;
  }
  // A process of another job makes Open MPI's call whatever this one would choose.
  return comm_.has_strangers && form != Form::as_is ? Form::irregular : form;
}

Arguments::Form Arguments::read_bcast() {
  const Datatype* const type = find_type(call_.receive_type);
  const bool is_root = call_.root == (comm_.is_inter ? MPI_ROOT : comm_.rank);
  const auto count = static_cast<std::size_t>(call_.receive_count);
  if (type == nullptr || !describe(is_root ? request_.input : request_.output, call_.receive, count, *type)) {
    return Form::as_is;
  }
  request_.bytes = count * type->layout->bytes();
  return Form::regular;
}

Arguments::Form Arguments::read_reduction() {
  const Datatype* const type = find_type(call_.receive_type);
  if (type == nullptr) return Form::as_is;
  const auto count = static_cast<std::size_t>(call_.receive_count);
  const bool receives = call_.op == Operation::allreduce || call_.root == (comm_.is_inter ? MPI_ROOT : comm_.rank);
  const bool sends = call_.op == Operation::allreduce || call_.root != MPI_ROOT;
  if (receives && !describe(request_.output, call_.receive, count, *type)) return Form::as_is;
  request_.in_place = receives && !comm_.is_inter && (call_.send == MPI_IN_PLACE || call_.send == call_.receive);
  if (request_.in_place) {
    request_.input = request_.output;
  } else if (sends && !describe(request_.input, call_.send, count, *type)) {
    return Form::as_is;
  }
  request_.bytes = count * type->layout->bytes();
  request_.reduction = &reduction_.emplace(call_.reduction, *type, *resources_.pool).get();
  if (request_.reduction->custom != nullptr) op_hold_.emplace(handles_.op_holds, call_.reduction);
  return request_.reduction->runs_on_host() ? Form::regular : Form::irregular;
}

Arguments::Form Arguments::read_exchange() {
  const Datatype* const type = find_type(call_.receive_type);
  const auto count = static_cast<std::size_t>(call_.receive_count);
  const auto peers = static_cast<std::size_t>(comm_.peers);
  if (type == nullptr || !describe(request_.output, call_.receive, count * peers, *type)) return Form::as_is;
  request_.bytes = count * type->layout->bytes();

  const bool is_alltoall = call_.op == Operation::alltoall;
  const bool aliased = is_alltoall && call_.send == call_.receive && call_.send_type == call_.receive_type &&
                       call_.send_count == call_.receive_count;
  request_.in_place = !comm_.is_inter && (call_.send == MPI_IN_PLACE || aliased);
  if (request_.in_place) {
    request_.input = request_.output;
    if (!is_alltoall && request_.input) {
      request_.input.base = displace(call_.receive, type->layout->extent() * call_.receive_count * comm_.rank);
      request_.input.count = count;
    }
    return Form::regular;
  }

  const Datatype* const send_type = find_type(call_.send_type);
  const auto send_count = static_cast<std::size_t>(call_.send_count);
  if (send_type == nullptr || call_.send_count < 0 ||
      !describe(request_.input, call_.send, is_alltoall ? send_count * peers : send_count, *send_type)) {
    return Form::as_is;
  }
  // The two groups of an intercommunicator may send different amounts.
  return send_count * send_type->layout->bytes() == request_.bytes ? Form::regular : Form::irregular;
}

}  // namespace trimtab
