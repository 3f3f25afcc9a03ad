// What the CUDA device asks of the driver, against a mock whose stream moves only when the test says so.
#include <gmock/gmock.h>

#include <array>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "memory/cuda/cuda_device.hpp"

namespace trimtab {
namespace {

struct MockGpu {
  std::deque<std::function<void()>> stream;
  std::deque<bool> events;  // whether each has happened
  std::deque<std::string> kernel_names;
  std::vector<std::string> launches;
  int records = 0;
  int queries = 0;
  bool has_failed = false;
  bool mps = false;
  bool writes_values = true;
  CUresult pointer_answer = CUDA_SUCCESS;
  alignas(64) std::array<std::byte, 64> pinned{};

  void run(std::size_t pieces) {
    for (; pieces > 0; --pieces, stream.pop_front()) stream.front()();
  }
  CUresult answer(bool done) {
    ++queries;
    if (has_failed) return CUDA_ERROR_ILLEGAL_ADDRESS;
    return done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
  }
};

MockGpu* mock_gpu = nullptr;

CudaLibrary mock_library() {
  CudaLibrary cuda;
#define TRIMTAB_SUCCEED(function) cuda.function = [](auto...) { return CUDA_SUCCESS; };
  TRIMTAB_CUDA_FUNCTIONS(TRIMTAB_SUCCEED)
#undef TRIMTAB_SUCCEED
  cuda.cuDeviceGetAttribute = [](int* value, CUdevice_attribute which, CUdevice) {
    constexpr int mps_enabled = 133;
    *value = static_cast<int>(which) != mps_enabled || mock_gpu->mps ? 1 : 0;
    return CUDA_SUCCESS;
  };
  cuda.cuStreamWriteValue64 = [](CUstream, CUdeviceptr address, cuuint64_t value, unsigned) {
    if (!mock_gpu->writes_values) return CUDA_ERROR_NOT_SUPPORTED;
    mock_gpu->stream.emplace_back([=] { *reinterpret_cast<std::uint64_t*>(address) = value; });
    return CUDA_SUCCESS;
  };
  cuda.cuPointerGetAttributes = [](auto...) { return mock_gpu->pointer_answer; };
  cuda.cuMemHostAlloc = [](void** memory, auto...) { return *memory = mock_gpu->pinned.data(), CUDA_SUCCESS; };
  cuda.cuModuleGetFunction = [](CUfunction* kernel, CUmodule, const char* name) {
    *kernel = reinterpret_cast<CUfunction>(&mock_gpu->kernel_names.emplace_back(name));
    return CUDA_SUCCESS;
  };
  cuda.cuEventCreate = [](CUevent* event, unsigned) {
    *event = reinterpret_cast<CUevent>(&mock_gpu->events.emplace_back(true));
    return CUDA_SUCCESS;
  };
  cuda.cuEventRecord = [](CUevent event, CUstream stream) {
    if (stream == CU_STREAM_LEGACY) return CUDA_SUCCESS;
    ++mock_gpu->records;
    *reinterpret_cast<bool*>(event) = false;
    mock_gpu->stream.emplace_back([event] { *reinterpret_cast<bool*>(event) = true; });
    return CUDA_SUCCESS;
  };
  cuda.cuEventQuery = [](CUevent event) { return mock_gpu->answer(*reinterpret_cast<bool*>(event)); };
  cuda.cuStreamQuery = [](CUstream) { return mock_gpu->answer(mock_gpu->stream.empty()); };
  cuda.cuMemcpyAsync = [](auto...) { return mock_gpu->stream.emplace_back([] {}), CUDA_SUCCESS; };
  cuda.cuLaunchKernel = [](CUfunction kernel, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                           CUstream, void** parameters, void**) {
    mock_gpu->launches.push_back(*reinterpret_cast<std::string*>(kernel));
    mock_gpu->stream.emplace_back([flag = *static_cast<KernelFlag*>(parameters[1])] {
      if (flag.address != nullptr) *flag.address = flag.value;
    });
    return CUDA_SUCCESS;
  };
  return cuda;
}

class CudaStream : public testing::Test {
 protected:
  Device::Fence copy() {
    device_.copy({memory_.data(), &memory_[1], 1});
    return device_.fence();
  }
  Device::Fence transfer(std::size_t count = 1, std::size_t bytes = 1) {
    device_.transfer(std::vector<Transfer>(count, {{memory_.data()}, {&memory_[1]}, bytes}));
    return device_.fence();
  }

  MockGpu gpu_;
  CudaLibrary cuda_ = (mock_gpu = &gpu_, mock_library());
  CudaDevice device_{cuda_, nullptr};
  std::array<std::byte, 2> memory_{};
};

TEST_F(CudaStream, WorkThatIsAwaitedAtOnceTakesNoEvent) {
  for (int round = 0; round < 3; ++round) {
    const Device::Fence fence = copy();
    EXPECT_FALSE(device_.reached(fence));
    gpu_.run(1);
    EXPECT_TRUE(device_.reached(fence));
    EXPECT_TRUE(device_.reached(device_.fence()));
  }
  EXPECT_EQ(gpu_.records, 0);
  EXPECT_EQ(gpu_.queries, 6);
}

TEST_F(CudaStream, UnderMpsTheStreamItselfTellsOfItsEndIfItCan) {
  gpu_.mps = true;
  CudaDevice shared{cuda_, nullptr};
  for (const bool can : {true, false}) {
    gpu_.writes_values = can;
    shared.copy({memory_.data(), &memory_[1], 1});
    const Device::Fence fence = shared.fence();
    EXPECT_EQ(shared.fence(), fence);
    EXPECT_FALSE(shared.reached(fence));
    ASSERT_EQ(gpu_.stream.size(), can ? 2U : 1U);
    gpu_.run(gpu_.stream.size());
    EXPECT_TRUE(shared.reached(fence));
    EXPECT_EQ(gpu_.queries, can ? 0 : 2);
  }
}

TEST_F(CudaStream, AFenceDoesNotWaitForTheWorkBehindItAndItsEventIsReused) {
  for (int round = 0; round < 3; ++round) {
    const std::array fences{copy(), copy()};
    EXPECT_FALSE(device_.reached(fences[0]));
    gpu_.run(2);
    EXPECT_TRUE(device_.reached(fences[0]));
    EXPECT_FALSE(device_.reached(fences[1]));
    gpu_.run(1);
    EXPECT_TRUE(device_.reached(fences[1]));
  }
  EXPECT_EQ(gpu_.records, 3);
  EXPECT_EQ(gpu_.events.size(), 1U);
}

TEST_F(CudaStream, TheEndOfATransferIsSeenWithoutTheDriver) {
  const std::array fences{transfer(), transfer(100), transfer()};
  EXPECT_EQ(gpu_.launches, (std::vector<std::string>{"trimtab_copy_small", "trimtab_copy_medium", "trimtab_copy_medium",
                                                     "trimtab_copy_small"}));
  for (const auto& [fence, launches] : {std::pair{fences[0], 1}, {fences[1], 2}, {fences[2], 1}}) {
    for (int launch = 0; launch < launches; ++launch, gpu_.run(1)) EXPECT_FALSE(device_.reached(fence));
    EXPECT_TRUE(device_.reached(fence));
  }
  EXPECT_EQ(gpu_.records + gpu_.queries, 0);
}

TEST_F(CudaStream, ATransferOfNothingLaunchesNothingAndEnds) {
  EXPECT_TRUE(device_.reached(transfer(3, 0)));
  EXPECT_TRUE(gpu_.launches.empty());
}

TEST_F(CudaStream, AKernelThatFailsThrowsInsteadOfHanging) {
  const Device::Fence fence = transfer();
  gpu_.has_failed = true;
  const auto await = [&] {
    for (int poll = 0; poll < 100'000; ++poll) device_.reached(fence);
  };
  EXPECT_THROW(await(), Error);
}

TEST_F(CudaStream, AnAdoptionIsPendingUntilTheStreamHasPassedIt) {
  const Device::Fence before = copy();
  EXPECT_TRUE(device_.adopt({memory_.data(), 2, 7}));
  const Device::Fence after = device_.fence();
  gpu_.run(2);
  EXPECT_TRUE(device_.reached(before));
  EXPECT_FALSE(device_.reached(after));
  gpu_.run(1);
  EXPECT_TRUE(device_.reached(after));
}

auto fails_to(const char* action) { return testing::ThrowsMessage<Error>(testing::HasSubstr(action)); }

TEST_F(CudaStream, APointerIsHostMemoryWhileCudaIsNotRunning) {
  for (const CUresult answer : {CUDA_ERROR_NOT_INITIALIZED, CUDA_ERROR_DEINITIALIZED, CUDA_ERROR_NO_DEVICE,
                                CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, CUDA_ERROR_INVALID_CONTEXT}) {
    gpu_.pointer_answer = answer;
    EXPECT_EQ(cuda_.inspect(memory_.data()).kind, MemoryKind::host) << answer;
  }
}

TEST_F(CudaStream, APointerThatTheDriverFailsToPlaceIsAnErrorExceptWhereMemoryIsGivenBack) {
  for (const CUresult answer : {CUDA_ERROR_OUT_OF_MEMORY, CUDA_ERROR_ILLEGAL_ADDRESS, CUDA_ERROR_UNKNOWN}) {
    gpu_.pointer_answer = answer;
    EXPECT_THAT([&] { return cuda_.inspect(memory_.data()).kind; }, fails_to("say where a buffer is")) << answer;
    EXPECT_FALSE(cuda_.is_alive({memory_.data(), 2, 7}));
    device_.release(MemoryKind::device, memory_.data());
  }
}

TEST_F(CudaStream, NothingIsDoneInAnotherContextWhenItsOwnCannotBeEntered) {
  cuda_.cuCtxGetCurrent = [](CUcontext* other) { return *other = reinterpret_cast<CUcontext>(mock_gpu), CUDA_SUCCESS; };
  cuda_.cuCtxPushCurrent = [](CUcontext) { return CUDA_ERROR_OUT_OF_MEMORY; };
  cuda_.cuCtxPopCurrent = [](CUcontext*) {
    ADD_FAILURE() << "the program's context was popped";
    return CUDA_SUCCESS;
  };
  EXPECT_THAT([&] { copy(); }, fails_to("enter a context"));
  EXPECT_THAT([&] { transfer(); }, fails_to("enter a context"));
  EXPECT_TRUE(gpu_.stream.empty());
  EXPECT_EQ(device_.allocate(MemoryKind::pinned, 1), nullptr);
  EXPECT_FALSE(device_.pin(memory_.data(), 2));
  EXPECT_FALSE(device_.export_memory({memory_.data(), 2, 7}));
}

}  // namespace
}  // namespace trimtab
