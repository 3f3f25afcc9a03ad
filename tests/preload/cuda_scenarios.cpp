// Programs as CUDA's users write them, with the static runtime.
#include <cuda_runtime_api.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "tests/preload/scenario.hpp"

#define CUDA(call) REQUIRE((call) == cudaSuccess)

namespace scenario {
namespace {

int* allocate(std::size_t count) {
  void* memory = nullptr;
  CUDA(cudaMalloc(&memory, count * sizeof(int)));
  return static_cast<int*>(memory);
}

// The default stream is held up, so that a fill or a copy which returns early is far from done when MPI is called.
void sum_in(int* send, int* receive, int count, int round) {
  const std::size_t bytes = count * sizeof(int);
  const auto hold_up = [] { CUDA(cudaLaunchHostFunc(nullptr, [](void*) { ::usleep(5000); }, nullptr)); };
  int* const last = allocate(1);
  CUDA(cudaMemcpy(last, &round, sizeof round, cudaMemcpyDefault));
  hold_up();
  CUDA(cudaMemset(receive, 0xff, bytes));
  hold_up();
  CUDA(cudaMemset(send, round % 50 + 1, bytes));
  hold_up();
  CUDA(cudaMemcpy(send + count - 1, last, sizeof round, cudaMemcpyDefault));
  MPI_Allreduce(send, receive, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  std::vector<int> result(count);
  CUDA(cudaMemcpy(result.data(), receive, bytes, cudaMemcpyDefault));
  std::vector<int> expected(count, static_cast<int>(0x01010101U * (round % 50 + 1) * size()));
  expected.back() = round * size();
  REQUIRE(result == expected);
  CUDA(cudaFree(last));
}

void sum_in_fresh_buffers(int count, int round) {
  int* const send = allocate(count);
  int* const receive = allocate(count);
  sum_in(send, receive, count, round);
  sum_in(send, receive, count, round + 1);
  CUDA(cudaFree(send));
  CUDA(cudaFree(receive));
}

void sum_on_host() {
  int one = 1;
  MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  REQUIRE(one == size());
}

void unawaited_writes(const Words& /*words*/) {
  MPI_Init(nullptr, nullptr);
  sum_on_host();
  for (int round = 0; round < 12; ++round) sum_in_fresh_buffers(round % 4 == 3 ? 20'000'000 : 1000 << round / 4, round);
}

void started_before_mpi(const Words& /*words*/) {
  CUDA(cudaFree(nullptr));
  MPI_Init(nullptr, nullptr);
  sum_in_fresh_buffers(1000, 0);
}

// The first rank hides the GPU after a collective, which works only if nothing has initialised CUDA.
void one_rank_never_starts_cuda(const Words& /*words*/) {
  MPI_Init(nullptr, nullptr);
  const int one = 1;
  int sum = 1;
  int* const buffer = rank() == 0 ? &sum : allocate(1);
  if (rank() != 0) CUDA(cudaMemcpy(buffer, &one, sizeof one, cudaMemcpyDefault));
  MPI_Allreduce(MPI_IN_PLACE, buffer, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank() != 0) CUDA(cudaMemcpy(&sum, buffer, sizeof sum, cudaMemcpyDefault));
  REQUIRE(sum == size());
  if (rank() != 0) return;
  ::setenv("CUDA_VISIBLE_DEVICES", "", 1);
  int gpus = 0;
  REQUIRE(cudaGetDeviceCount(&gpus) == cudaErrorNoDevice);
}

void every_allocator(const Words& /*words*/) {
  MPI_Init(nullptr, nullptr);
  constexpr int count = 300'000;
  std::array<void*, 4> buffers{};
  CUDA(cudaMalloc(buffers.data(), 2 * count * sizeof(int)));
  CUDA(cudaMallocAsync(&buffers[1], 2 * count * sizeof(int), nullptr));
  CUDA(cudaMallocManaged(&buffers[2], 2 * count * sizeof(int), cudaMemAttachGlobal));
  CUDA(cudaMallocHost(&buffers[3], 2 * count * sizeof(int)));
  int round = 0;
  for (void* send : buffers) {
    for (void* receive : buffers) sum_in(static_cast<int*>(send), static_cast<int*>(receive) + count, count, ++round);
  }
  int* const own = static_cast<int*>(buffers.at(rank() % 2));
  sum_in(own, own + count, count, 0);
}

void reset_device(const Words& /*words*/) {
  MPI_Init(nullptr, nullptr);
  for (int round = 0; round < 2; ++round) {
    sum_in_fresh_buffers(1000, round);
    CUDA(cudaDeviceReset());
    sum_on_host();
  }
}

void thread_without_context(const Words& /*words*/) {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  int* const buffer = allocate(1);
  int value = 1;
  CUDA(cudaMemcpy(buffer, &value, sizeof value, cudaMemcpyDefault));
  std::thread{[&] { MPI_Allreduce(MPI_IN_PLACE, buffer, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); }}.join();
  CUDA(cudaMemcpy(&value, buffer, sizeof value, cudaMemcpyDefault));
  REQUIRE(value == size());
}

void while_capturing_a_graph(const Words& /*words*/) {
  MPI_Init(nullptr, nullptr);
  int* const buffer = allocate(2);
  int value = 1;
  CUDA(cudaMemcpy(buffer, &value, sizeof value, cudaMemcpyDefault));
  CUDA(cudaDeviceSynchronize());
  for (const unsigned flags : {cudaStreamDefault, cudaStreamNonBlocking}) {
    cudaStream_t stream = nullptr;
    cudaGraph_t graph = nullptr;
    CUDA(cudaStreamCreateWithFlags(&stream, flags));
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CUDA(cudaMemsetAsync(buffer + 1, 0, sizeof(int), stream));
    MPI_Allreduce(MPI_IN_PLACE, buffer, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CUDA(cudaStreamEndCapture(stream, &graph));
  }
  CUDA(cudaMemcpy(&value, buffer, sizeof value, cudaMemcpyDefault));
  REQUIRE(value == size() * size());
}

void most_of_the_gpu_twice(const Words& /*words*/) {
  MPI_Init(nullptr, nullptr);
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  CUDA(cudaMemGetInfo(&free_bytes, &total_bytes));
  for (int round = 0; round < 2; ++round) {
    int* const buffer = allocate(rank() == 1 ? free_bytes / 10 * 6 / sizeof(int) : 2000);
    sum_in(buffer, buffer + 1000, 1000, round);
    CUDA(cudaFree(buffer));
  }
}

}  // namespace
}  // namespace scenario

int main(int argc, char** argv) {
  using namespace scenario;
  return run({{"unawaited_writes", unawaited_writes},
              {"started_before_mpi", started_before_mpi},
              {"one_rank_never_starts_cuda", one_rank_never_starts_cuda},
              {"every_allocator", every_allocator},
              {"reset_device", reset_device},
              {"while_capturing_a_graph", while_capturing_a_graph},
              {"thread_without_context", thread_without_context},
              {"most_of_the_gpu_twice", most_of_the_gpu_twice}},
             argc, argv);
}
