// Takes NCCL's place on the simulated streams, for communicators of all ranks in a job that sets SIMULATED_NCCL. Its
// kernel moves the data through MPI, and holds up the whole simulated GPU meanwhile.
#include <mpi.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "core/error.hpp"
#include "tests/simulation/simulated_streams.hpp"
#include "transport/nccl.hpp"

namespace trimtab::simulation {
namespace {

class NcclOnStreams final : public NcclCommunicator {
 public:
  explicit NcclOnStreams(SimulatedStreams& streams) : streams_{streams} { MPI_Comm_dup(MPI_COMM_WORLD, &comm_); }

  void launch_on(void* stream, const std::vector<NcclStep>& steps) override {
    if (is_aborted_) throw Error{Fault::environment, "NCCL has been aborted for this communicator"};
    ensure(!streams_.is_per_thread(stream), "NCCL gets no handle that is another stream on the thread that launches");
    streams_.launch_kernel(stream, [this, steps] {
      if (is_aborted_) return;
      std::vector<MPI_Request> requests;
      for (const NcclStep& step : steps) start(step, &requests.emplace_back());
      MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
    });
  }

  void launch(std::vector<NcclStep> /*steps*/) override { ensure(false, "only streams use this NCCL"); }
  State poll() override { return State::idle; }
  std::string failure() override { return {}; }
  void abort() override { is_aborted_ = true; }
  bool has_stopped() override { return true; }

 private:
  void start(const NcclStep& step, MPI_Request* request) const {
    using enum NcclStep::Kind;
    const std::byte* const from = streams_.backing(step.from, step.bytes);
    std::byte* const to = streams_.backing(step.to, step.bytes);
    const auto bytes = static_cast<int>(step.bytes);
    const Scalar scalar = step.arithmetic.scalar;
    MPI_Datatype integer = scalar == Scalar::i32 ? MPI_INT32_T : MPI_UINT32_T;
    MPI_Datatype type = scalar == Scalar::f32 ? MPI_FLOAT : integer;
    MPI_Op op = step.arithmetic.op == Operator::max ? MPI_MAX : MPI_SUM;
    switch (step.kind) {
      case allreduce: MPI_Iallreduce(from, to, bytes / 4, type, op, comm_, request); break;
      case reduce: MPI_Ireduce(from, to, bytes / 4, type, op, step.peer, comm_, request); break;
      case reduce_scatter: MPI_Ireduce_scatter_block(from, to, bytes / 4, type, op, comm_, request); break;
      case broadcast: MPI_Ibcast(to, bytes, MPI_BYTE, step.peer, comm_, request); break;
      case allgather: MPI_Iallgather(from, bytes, MPI_BYTE, to, bytes, MPI_BYTE, comm_, request); break;
      case send: MPI_Isend(from, bytes, MPI_BYTE, step.peer, 0, comm_, request); break;
      case receive: MPI_Irecv(to, bytes, MPI_BYTE, step.peer, 0, comm_, request); break;
    }
  }

  SimulatedStreams& streams_;
  MPI_Comm comm_ = MPI_COMM_NULL;
  std::atomic<bool> is_aborted_ = false;
};

class NcclForStreams final : public Nccl {
 public:
  NcclForStreams(SimulatedDriver& driver, const Limits& given) : Nccl{given}, driver_{driver} {}

  std::uint64_t prepare(Device& /*device*/) override { return static_cast<std::uint64_t>(::getpid()); }
  Id make_id() override { return {}; }
  std::unique_ptr<NcclCommunicator> connect(Device& /*device*/, const Membership& /*membership*/) override {
    return std::make_unique<NcclOnStreams>(driver_.streams());
  }
  std::size_t live_communicators() override { return 0; }

 private:
  SimulatedDriver& driver_;
};

}  // namespace

// The linker sends calls of make_nccl here.
std::unique_ptr<Nccl> make_nccl_for_streams(Driver* driver, const Nccl::Limits& limits) asm(
    "__wrap__ZN7trimtab9make_ncclEPNS_6DriverERKNS_4Nccl6LimitsE");

std::unique_ptr<Nccl> make_nccl_for_streams(Driver* driver, const Nccl::Limits& limits) {
  if (driver == nullptr || std::getenv("SIMULATED_NCCL") == nullptr) return nullptr;
  return std::make_unique<NcclForStreams>(dynamic_cast<SimulatedDriver&>(*driver), limits);
}

}  // namespace trimtab::simulation
