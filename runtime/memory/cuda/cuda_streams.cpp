#include <algorithm>
#include <list>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>

#include "core/error.hpp"
#include "memory/cuda/contexts.hpp"
#include "memory/cuda/stream_context.hpp"

namespace trimtab {
namespace {

class CudaUserStream final : public UserStream {
 public:
  CudaUserStream(const CudaStreamLibrary& cuda, StreamContext& context, CUstream stream)
      : cuda_{cuda}, context_{context}, stream_{stream} {}

  [[nodiscard]] Device& device() const override { return context_.device(); }
  [[nodiscard]] void* handle() const override { return stream_; }
  [[nodiscard]] bool is_per_thread() const override { return stream_ == CU_STREAM_PER_THREAD; }

  std::optional<Capture> capture() override {
    if (is_per_thread() && std::this_thread::get_id() != opener_) {
      throw Error{Fault::environment, "cudaStreamPerThread is another stream here than on the thread that named it"};
    }
    const ContextScope scope = enter();
    CUstreamCaptureStatus status{};
    cuuint64_t id = 0;
    const CUgraphNode* nodes = nullptr;
    std::size_t count = 0;
    graph_ = nullptr;
    // It keeps nodes to itself if their edges have annotations, and such nodes are not trimtab's.
    if (cuda_.cuStreamGetCaptureInfo_v2(stream_, &status, &id, &graph_, &nodes, &count) != CUDA_SUCCESS) {
      count = 0;
      cuda_.check(cuda_.cuStreamGetCaptureInfo_v2(stream_, &status, &id, &graph_, nullptr, nullptr),
                  "say whether the stream is being captured");
    }
    if (status == CU_STREAM_CAPTURE_STATUS_INVALIDATED) {
      throw Error{Fault::environment, "an earlier CUDA call has spoilt the stream's capture; end it"};
    }
    is_captured_ = status == CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (!is_captured_) return {};
    return Capture{id, count == 1 ? *nodes : nullptr};
  }

  void tie(std::shared_ptr<void> token) override {
    using Token = std::shared_ptr<void>;
    const ContextScope scope = enter();
    auto kept = std::make_unique<Token>(std::move(token));
    const auto drop = [](void* dropped) { delete static_cast<Token*>(dropped); };
    CUuserObject object = nullptr;
    cuda_.check(cuda_.cuUserObjectCreate(&object, kept.get(), drop, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC),
                "make an object for a graph");
    std::ignore = kept.release();
    const CUresult result = cuda_.cuGraphRetainUserObject(graph_, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
    if (result != CUDA_SUCCESS) cuda_.cuUserObjectRelease(object, 1);
    cuda_.check(result, "tie an object to a graph");
  }

  void launch(const StreamKernel& kernel) override {
    const ContextScope scope = enter();
    context_.launch(kernel, stream_, is_captured_ && kernel.headed != Headed::sources);
  }

  bool amend(Node node, const StreamKernel& kernel) override {
    const ContextScope scope = enter();
    return context_.amend(static_cast<CUgraphNode>(const_cast<void*>(node)), kernel);
  }

  void await(const std::uint32_t* gate, bool by_kernel) override {
    const ContextScope scope = enter();
    context_.await(gate, by_kernel, stream_);
  }

  void call(void (*function)(void*), void* argument) override {
    const ContextScope scope = enter();
    cuda_.check(cuda_.cuLaunchHostFunc(stream_, function, argument), "put a callback on the stream");
  }

  void load_reductions() override {
    const ContextScope scope = enter();
    context_.load_reductions();
  }

  void reduce(const DeviceReduction& reduction, const StreamSignal& signal) override {
    const ContextScope scope = enter();
    context_.reduce(reduction, signal, stream_);
  }

 private:
  [[nodiscard]] ContextScope enter() const { return {cuda_, context_.handle()}; }

  const CudaStreamLibrary& cuda_;
  StreamContext& context_;
  CUstream stream_;
  std::thread::id opener_ = std::this_thread::get_id();
  // As of the last capture().
  bool is_captured_ = false;
  CUgraph graph_ = nullptr;
};

class CudaOwnStream final : public OwnStream {
 public:
  CudaOwnStream(const CudaStreamLibrary& cuda, CUcontext context) : cuda_{cuda} {
    const ContextScope scope{cuda, context};
    cuda.check(cuda.cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "create a stream");
  }
  CudaOwnStream(const CudaOwnStream&) = delete;
  CudaOwnStream& operator=(const CudaOwnStream&) = delete;
  ~CudaOwnStream() override { cuda_.cuStreamDestroy(stream_); }

  [[nodiscard]] void* handle() const override { return stream_; }
  void synchronize() override { cuda_.check(cuda_.cuStreamSynchronize(stream_), "finish a stream's work"); }

 private:
  const CudaStreamLibrary& cuda_;
  CUstream stream_ = nullptr;
};

class CudaStreamDriver final : public StreamDriver {
 public:
  CudaStreamDriver(Driver& driver, const CudaContexts& contexts)
      : driver_{driver}, primaries_{contexts}, cuda_{contexts.library()} {}

  std::unique_ptr<UserStream> open(void* handle) override {
    auto* const stream = static_cast<CUstream>(handle);
    CUstreamCaptureStatus status{};
    cuda_.check(cuda_.cuStreamIsCapturing(stream, &status), "recognise the stream (choose the GPU first)");
    if (status != CU_STREAM_CAPTURE_STATUS_NONE) {
      throw Error{Fault::cannot_run, "MPIX_Stream_create cannot be captured; call it before the capture begins"};
    }
    CUcontext context = nullptr;
    cuda_.check(cuda_.cuStreamGetCtx(stream, &context), "find the stream's context (choose the GPU first)");
    const std::scoped_lock lock{mutex_};
    auto known = std::ranges::find_if(
        contexts_, [&](const StreamContext& each) { return each.handle() == context && each.is_alive(); });
    if (known == contexts_.end()) {
      const ContextScope scope{cuda_, context};
      known = contexts_.emplace(contexts_.end(), cuda_, driver_, context);
    }
    return std::make_unique<CudaUserStream>(cuda_, *known, stream);
  }

  std::unique_ptr<OwnStream> create(Device& device) override {
    CUcontext context = primaries_.primary_context_of(device);
    if (context == nullptr) throw Error{Fault::environment, "the GPU's primary context is not in use"};
    return std::make_unique<CudaOwnStream>(cuda_, context);
  }

  // Errors of the application's work are the application's to find.
  void synchronize() noexcept override {
    const std::scoped_lock lock{mutex_};
    for (const StreamContext& context : contexts_) {
      if (!context.is_alive()) continue;
      const ContextScope scope{cuda_, context.handle(), std::nothrow};
      if (scope.is_entered()) cuda_.cuCtxSynchronize();
    }
  }

 private:
  Driver& driver_;
  const CudaContexts& primaries_;
  CudaStreamLibrary cuda_;
  std::mutex mutex_;
  std::list<StreamContext> contexts_;
};

}  // namespace

std::unique_ptr<StreamDriver> load_stream_driver(Driver& driver) {
  const auto* const contexts = dynamic_cast<const CudaContexts*>(&driver);
  return contexts != nullptr ? std::make_unique<CudaStreamDriver>(driver, *contexts) : nullptr;
}

}  // namespace trimtab
