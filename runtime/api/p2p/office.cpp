#include "api/p2p/office.hpp"

#include <dlfcn.h>

#include "api/consensus.hpp"
#include "api/stream/capture_guard.hpp"

namespace trimtab {
namespace {

// Open MPI 4 answers for its build, and leaves it to a variable whether the support is on.
bool open_mpi_is_cuda_aware() {
  const auto query = reinterpret_cast<int (*)()>(::dlsym(RTLD_NEXT, "MPIX_Query_cuda_support"));
  const auto* const enabled = static_cast<const bool*>(::dlsym(RTLD_DEFAULT, "opal_cuda_support"));
  return query != nullptr && query() != 0 && (enabled == nullptr || *enabled);
}

}  // namespace

Office::Office(const Setup& setup)
    : world{setup.world},
      handles{setup.handles},
      communicators{setup.communicators},
      engine{setup.engine},
      station{.wire = wire,
              .pool = *setup.resources.pool,
              .rank = rank_in(MPI_COMM_WORLD),
              .driver = setup.resources.driver,
              .node = world.node(),
              .ipc = setup.resources.ipc,
              .staging = world.staging(),
              .gate = Gate{setup.settings.staging_bytes / 2}},
      conversations{wire, largest_tag() / 2 - 1},
      arrivals{wire.comm(), handles.comm_holds},
      statistics_{setup.statistics},
      own_plan_{communicators.find(MPI_COMM_WORLD).plan},
      plan_{own_plan_},
      facts_{.problem = {.op = Operation::p2p, .shape = communicators.find(MPI_COMM_WORLD).group->shape()},
             .shared_memory = station.staging != nullptr,
             .cross_memory = station.node != nullptr && station.node->cross_memory() != nullptr,
             .ipc = station.ipc != nullptr,
             .cuda_aware = holds_for_all(MPI_COMM_WORLD, open_mpi_is_cuda_aware()),
             .eager_limit_bytes =
                 static_cast<std::size_t>(least(MPI_COMM_WORLD, static_cast<long long>(setup.settings.eager_bytes)))},
      largest_tag_{largest_tag()} {
  engine.serve(wire, station.batcher);
}

Message Office::read(const MessageCall& call, const Location* known) {
  Message message{call, handles, known != nullptr ? station.driver : locator(call.comm), known};
  if (known == nullptr && message.has_buffer() && message.on_host()) tidy(message.bytes());
  return message;
}

std::shared_ptr<const Peers> Office::peers_for(const MessageCall& call, End end) {
  if (!is_communicator(call.comm)) return nullptr;
  const Communicator& comm = communicators.find(call.comm);
  const bool receives = end == End::receiver;
  if ((call.peer < 0 || call.peer >= comm.peers) && !(receives && call.peer == MPI_ANY_SOURCE)) return nullptr;
  if ((call.tag < 0 || call.tag > largest_tag_) && !(receives && call.tag == MPI_ANY_TAG)) return nullptr;
  return comm.correspondents;
}

bool Office::address(Message& message, End end) {
  if (message.buffer.is_on_gpu()) require_uncaptured(message.call.comm);
  if (!message.peers && message.has_buffer()) message.peers = peers_for(message.call, end);
  return message.peers != nullptr;
}

Facts Office::facts_towards(int world_rank) const {
  Facts facts = facts_;
  facts.problem.peer = world_rank != MPI_UNDEFINED && world.is_near(world_rank) ? Locality::node : Locality::remote;
  return facts;
}

Facts Office::guess(const Buffer& buffer, std::size_t bytes, int world_rank) const {
  Facts facts = facts_towards(world_rank);
  facts.problem.bytes = bytes;
  facts.problem.memory = buffer.location.kind;
  facts.problem.gaps = !buffer.is_dense();
  if (const Device* const device = buffer.location.device) {
    const Device::Identity identity = device->identity();
    facts.problem.mps = identity.mps;
    facts.kernels = identity.has_kernels;
  }
  facts.problem = senders_guess(facts.problem);
  return facts;
}

void Office::record(const Outcome& outcome, const CallMeter& meter) {
  meter.count(outcome);
  if (statistics_ != nullptr) statistics_->count(outcome);
  if (plan_ != own_plan_) last_outcome_ = outcome;
}

}  // namespace trimtab
