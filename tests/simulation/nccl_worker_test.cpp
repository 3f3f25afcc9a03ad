// The real Nccl, its threads and its deadlines, over stubs of NCCL and CUDA. The program exports the stubs, as one that
// has its own copy of NCCL would, so they are found before any that is installed.
#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "core/error.hpp"
#include "memory/cuda/contexts.hpp"
#include "tests/simulation/simulated_driver.hpp"
#include "transport/nccl_library.hpp"

namespace trimtab::simulation {
namespace {

struct NcclStubState {
  std::atomic<ncclResult_t> state = ncclSuccess;
  std::atomic<CUresult> stream = CUDA_SUCCESS;
  std::atomic<CUresult> entry = CUDA_SUCCESS;  // into the context
  std::atomic<bool> destroy_waits_for_a_peer = false;
  std::atomic<int> destroyed = 0;
  std::atomic<int> aborted = 0;
  std::atomic<int> queries = 0;
  // Read only while the worker is idle.
  std::vector<std::string> calls;
  std::thread::id caller;
};
std::unique_ptr<NcclStubState> nccl_stub;

template <typename... Arguments>
ncclResult_t note_nccl_call(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  nccl_stub->calls.push_back(fmt::format(format, std::forward<Arguments>(arguments)...));
  nccl_stub->caller = std::this_thread::get_id();
  return ncclSuccess;
}

class StubbedCudaDriver final : public Driver, public CudaContexts {
 public:
  StubbedCudaDriver() {
    constexpr auto succeed = [](auto...) { return CUDA_SUCCESS; };
    cuda_.cuCtxGetCurrent = cuda_.cuCtxPopCurrent = succeed;
    cuda_.cuCtxPushCurrent = [](CUcontext) { return nccl_stub->entry.load(); };
    cuda_.cuThreadExchangeStreamCaptureMode = succeed;
    cuda_.cuStreamCreate = succeed;
    cuda_.cuGetErrorName = succeed;
    cuda_.cuStreamQuery = [](CUstream) { return nccl_stub->stream.load(); };
  }

  Location locate(const void* address) override { return gpus_.locate(address); }
  bool is_alive(const Allocation& allocation) override { return gpus_.is_alive(allocation); }
  Device& start(int ordinal) override { return gpus_.start(ordinal); }
  [[nodiscard]] const CudaLibrary& library() const override { return cuda_; }
  [[nodiscard]] CUcontext primary_context_of(const Device& /*device*/) const override { return context; }

  CUcontext context = reinterpret_cast<CUcontext>(this);

 private:
  CudaLibrary cuda_;
  SimulatedDriver gpus_{{}};
};

class NcclOverStubs : public testing::Test {
 protected:
  using State = NcclCommunicator::State;

  NcclOverStubs() { nccl_stub = std::make_unique<NcclStubState>(); }

  void connect(std::chrono::milliseconds patience = std::chrono::minutes{1}) {
    nccl_ = make_nccl(&driver_, {4, patience});
    nccl_->prepare(driver_.start(0));
    communicator_ = nccl_->connect(driver_.start(0), {nccl_->make_id(), 1, 3});
  }

  template <typename Condition>
  static void await(Condition condition) {
    while (!condition()) std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
  State settled() {
    await([&] { return communicator_->poll() != State::busy; });
    return communicator_->poll();
  }

  StubbedCudaDriver driver_;
  std::unique_ptr<Nccl> nccl_;
  std::unique_ptr<NcclCommunicator> communicator_;
};

TEST_F(NcclOverStubs, CallsTheProgramsOwnCopyInOneGroupOnAnotherThread) {
  connect();
  ASSERT_EQ(settled(), State::idle);
  communicator_->launch(
      {{.kind = NcclStep::Kind::reduce, .bytes = 64, .peer = 2, .arithmetic{Scalar::bf16, Operator::min}},
       {.kind = NcclStep::Kind::send, .bytes = 5, .peer = 0}});
  ASSERT_EQ(settled(), State::idle);
  EXPECT_THAT(nccl_stub->calls, testing::ElementsAre("rank 1 of 3, blocking 0", "start",
                                                     fmt::format("reduce 32 of {} by {} to 2", +ncclBfloat16, +ncclMin),
                                                     "send 5 to 0", "end"));
  EXPECT_NE(nccl_stub->caller, std::this_thread::get_id());
  EXPECT_EQ(nccl_->live_communicators(), 1U);
  communicator_.reset();
  await([&] { return nccl_->live_communicators() == 0; });
  EXPECT_EQ(nccl_stub->destroyed, 1);
}

TEST_F(NcclOverStubs, DoesNotConnectOutsideItsContext) {
  nccl_stub->entry = CUDA_ERROR_OUT_OF_MEMORY;
  connect();
  ASSERT_EQ(settled(), State::failed);
  EXPECT_THAT(communicator_->failure(), testing::HasSubstr("enter a context"));
  EXPECT_THAT(nccl_stub->calls, testing::IsEmpty());
}

TEST_F(NcclOverStubs, AbortsOnAnAsynchronousErrorAndNamesIt) {
  connect();
  ASSERT_EQ(settled(), State::idle);
  nccl_stub->stream = CUDA_ERROR_NOT_READY;
  communicator_->launch({{.bytes = 8}});
  await([before = nccl_stub->queries.load()] { return nccl_stub->queries > before + 3; });
  EXPECT_EQ(communicator_->poll(), State::busy);
  nccl_stub->state = ncclRemoteError;
  ASSERT_EQ(settled(), State::failed);
  EXPECT_EQ(communicator_->failure(), "an error; NCCL's last warning: the socket closed");
  communicator_->abort();
  await([&] { return communicator_->has_stopped(); });
  EXPECT_EQ(nccl_stub->aborted, 1);
}

TEST_F(NcclOverStubs, GivesUpConnecting) {
  nccl_stub->state = ncclInProgress;
  connect(std::chrono::milliseconds{20});
  ASSERT_EQ(settled(), State::failed);
  EXPECT_THAT(communicator_->failure(), testing::HasSubstr("had not connected after 0.02 s"));
  communicator_->abort();
  await([&] { return nccl_->live_communicators() == 0; });
  EXPECT_EQ(nccl_stub->aborted, 1);
}

TEST_F(NcclOverStubs, FreesWithoutAwaitingAPeer) {
  nccl_stub->destroy_waits_for_a_peer = true;
  connect(std::chrono::milliseconds{20});
  await([&] { return nccl_stub->queries >= 2; });
  communicator_.reset();
  await([&] { return nccl_stub->destroyed + nccl_stub->aborted == 1; });
  EXPECT_EQ(nccl_->live_communicators(), 1U);
  nccl_stub->destroy_waits_for_a_peer = false;
  await([&] { return nccl_->live_communicators() == 0; });
}

TEST_F(NcclOverStubs, LeavesACommunicatorAloneOnceItsContextIsGone) {
  connect();
  ASSERT_EQ(settled(), State::idle);
  driver_.context = nullptr;
  communicator_.reset();
  await([&] { return nccl_->live_communicators() == 0; });
  EXPECT_EQ(nccl_stub->destroyed + nccl_stub->aborted, 0);
  EXPECT_THROW(nccl_->prepare(driver_.start(0)), Error);
}

ncclResult_t release_stub(std::atomic<int>& count) {
  ++count;
  while (nccl_stub->destroy_waits_for_a_peer) std::this_thread::sleep_for(std::chrono::milliseconds{1});
  return ncclSuccess;
}

}  // namespace
}  // namespace trimtab::simulation

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): NCCL's names
#define TRIMTAB_STUB extern "C" [[gnu::visibility("default")]]
#define TRIMTAB_STUB_STATE trimtab::simulation::nccl_stub
#define TRIMTAB_NOTE trimtab::simulation::note_nccl_call

TRIMTAB_STUB ncclResult_t ncclGetVersion(int* version) {
  *version = NCCL_VERSION_CODE;
  return ncclSuccess;
}
TRIMTAB_STUB ncclResult_t ncclGetUniqueId(ncclUniqueId*) { return ncclSuccess; }
TRIMTAB_STUB const char* ncclGetErrorString(ncclResult_t) { return "an error"; }
TRIMTAB_STUB const char* ncclGetLastError(ncclComm_t) { return "the socket closed"; }
TRIMTAB_STUB ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int ranks, ncclUniqueId, int rank,
                                                 ncclConfig_t* config) {
  *comm = reinterpret_cast<ncclComm_t>(comm);
  TRIMTAB_NOTE("rank {} of {}, blocking {}", rank, ranks, config->blocking);
  return ncclInProgress;
}
TRIMTAB_STUB ncclResult_t ncclCommGetAsyncError(ncclComm_t, ncclResult_t* state) {
  *state = TRIMTAB_STUB_STATE->state;
  ++TRIMTAB_STUB_STATE->queries;
  return ncclSuccess;
}
TRIMTAB_STUB ncclResult_t ncclCommDestroy(ncclComm_t) {
  return trimtab::simulation::release_stub(TRIMTAB_STUB_STATE->destroyed);
}
TRIMTAB_STUB ncclResult_t ncclCommAbort(ncclComm_t) {
  return trimtab::simulation::release_stub(TRIMTAB_STUB_STATE->aborted);
}
TRIMTAB_STUB ncclResult_t ncclGroupStart() { return TRIMTAB_NOTE("start"); }
TRIMTAB_STUB ncclResult_t ncclGroupEnd() { return TRIMTAB_NOTE("end"); }
TRIMTAB_STUB ncclResult_t ncclReduce(const void*, void*, size_t count, ncclDataType_t type, ncclRedOp_t op, int root,
                                     ncclComm_t, cudaStream_t) {
  return TRIMTAB_NOTE("reduce {} of {} by {} to {}", count, +type, +op, root);
}
TRIMTAB_STUB ncclResult_t ncclSend(const void*, size_t count, ncclDataType_t, int peer, ncclComm_t, cudaStream_t) {
  return TRIMTAB_NOTE("send {} to {}", count, peer);
}
TRIMTAB_STUB ncclResult_t ncclRecv(void*, size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t) { return ncclSuccess; }
TRIMTAB_STUB ncclResult_t ncclAllReduce(const void*, void*, size_t, ncclDataType_t, ncclRedOp_t, ncclComm_t,
                                        cudaStream_t) {
  return ncclSuccess;
}
TRIMTAB_STUB ncclResult_t ncclReduceScatter(const void*, void*, size_t, ncclDataType_t, ncclRedOp_t, ncclComm_t,
                                            cudaStream_t) {
  return ncclSuccess;
}
TRIMTAB_STUB ncclResult_t ncclBroadcast(const void*, void*, size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t) {
  return ncclSuccess;
}
TRIMTAB_STUB ncclResult_t ncclAllGather(const void*, void*, size_t, ncclDataType_t, ncclComm_t, cudaStream_t) {
  return ncclSuccess;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
