// The program's streams and graphs on a real GPU, and the scenarios that only CUDA can play.
#include <cuda_runtime_api.h>
#include <unistd.h>

#include "tests/streams/lane.hpp"

namespace scenario {
namespace {

void require_cuda(cudaError_t status, Place place = Place::current()) {
  check(status == cudaSuccess, cudaGetErrorName(status), place);
  if (status != cudaSuccess) std::_Exit(1);
}

class CudaProgramStreams final : public ProgramStreams {
 public:
  Stream create() override {
    cudaStream_t stream = nullptr;
    require_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
  }
  Stream per_thread() override { return cudaStreamPerThread; }
  void destroy(Stream stream) override {
    if (stream != cudaStreamPerThread) require_cuda(cudaStreamDestroy(own(stream)));
  }
  void synchronize(Stream stream) override { unless_captured(cudaStreamSynchronize(own(stream))); }
  bool is_idle(Stream stream) override { return cudaStreamQuery(own(stream)) == cudaSuccess; }

  void copy(Stream stream, std::byte* to, const std::byte* from, std::size_t bytes) override {
    require_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, own(stream)));
  }
  void call(Stream stream, void (*function)(void*), void* argument) override {
    require_cuda(cudaLaunchHostFunc(own(stream), function, argument));
  }
  void follow(Stream stream, Stream leader) override {
    cudaEvent_t event = nullptr;
    require_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    require_cuda(cudaEventRecord(event, own(leader)));
    require_cuda(cudaStreamWaitEvent(own(stream), event, 0));
    require_cuda(cudaEventDestroy(event));
  }

  // The strictest mode.
  void begin_capture(Stream stream) override {
    require_cuda(cudaStreamBeginCapture(own(stream), cudaStreamCaptureModeGlobal));
  }
  Graph end_capture(Stream stream) override {
    cudaGraph_t graph = nullptr;
    unless_captured(cudaStreamEndCapture(own(stream), &graph));
    if (graph == nullptr) return nullptr;
    cudaGraphExec_t instance = nullptr;
    require_cuda(cudaGraphInstantiateWithFlags(&instance, graph, 0));
    require_cuda(cudaGraphGetNodes(graph, nullptr, &nodes_[instance]));
    require_cuda(cudaGraphDestroy(graph));
    return instance;
  }
  std::size_t count_nodes(Graph graph) override { return nodes_.at(graph); }
  void launch(Graph graph, Stream stream) override {
    require_cuda(cudaGraphLaunch(static_cast<cudaGraphExec_t>(graph), own(stream)));
  }
  void destroy_graph(Graph graph) override {
    nodes_.erase(graph);
    require_cuda(cudaGraphExecDestroy(static_cast<cudaGraphExec_t>(graph)));
  }

 private:
  static cudaStream_t own(Stream stream) { return static_cast<cudaStream_t>(stream); }

  // A capture that is spoilt shows at its end.
  static void unless_captured(cudaError_t status, Place place = Place::current()) {
    if (status != cudaErrorStreamCaptureUnsupported && status != cudaErrorStreamCaptureInvalidated) {
      require_cuda(status, place);
    }
    cudaGetLastError();
  }

  std::map<Graph, std::size_t> nodes_;
};

void the_default_stream_takes_calls() {
  const Buffer out{Kind::device, payload_of(rank(), 0, large_bytes)};
  Buffer in{Kind::device, large_bytes};
  const Lane lane{MPI_COMM_WORLD, nullptr};
  lane.pass_round(out, in);
  lane.finish();
  in.expect(payload_of(previous_rank(), 0, large_bytes));
}

// Comes last in its job. The thread that serves streams goes on polling.
void the_gpu_is_reset_before_mpi_ends() {
  the_default_stream_takes_calls();
  meet();
  require_cuda(cudaDeviceReset());
  ::usleep(50'000);
}

}  // namespace

std::vector<Group> groups_of_this_gpu() {
  return {{"cuda_only", {SCENARIO(the_default_stream_takes_calls), SCENARIO(the_gpu_is_reset_before_mpi_ends)}}};
}

ProgramStreams& streams() {
  static CudaProgramStreams all;
  return all;
}

}  // namespace scenario
