#include "memory/cuda/kernels.hpp"

#include <algorithm>
#include <bit>
#include <string>

#include "core/error.hpp"
#include "memory/host_copy.hpp"

extern "C" const char trimtab_kernel_image[];  // NOLINT(*-avoid-c-arrays)

namespace trimtab {
namespace {

static_assert(kernel_operands == max_device_operands);

KernelArguments arguments_for(const DeviceExchange& job) {
  ensure(job.sources.size() <= kernel_operands && job.destinations.size() <= kernel_operands, "operands fit a launch");
  KernelArguments arguments{.bytes = job.bytes, .destination_stride = job.destination_stride};
  std::uintptr_t bits = 16;
  if (job.sources.size() > 1) bits |= job.destination_stride;
  for (const std::byte* source : job.sources) {
    arguments.sources[arguments.source_count++] = reinterpret_cast<const unsigned char*>(source);
    bits |= reinterpret_cast<std::uintptr_t>(source);
  }
  for (std::byte* destination : job.destinations) {
    arguments.destinations[arguments.destination_count++] = reinterpret_cast<unsigned char*>(destination);
    bits |= reinterpret_cast<std::uintptr_t>(destination);
  }
  arguments.alignment = 1U << std::countr_zero(bits);
  return arguments;
}

}  // namespace

Kernels::Kernels(const CudaLibrary& cuda, int multiprocessors) : cuda_{cuda}, multiprocessors_{multiprocessors} {
  constexpr std::array scalars{"i8",  "u8",  "i16", "u16", "i32",  "u32", "i64",
                               "u64", "f32", "f64", "f16", "bf16", "rare"};
  static_assert(scalars.size() == common_scalar_count + 1);
  cuda.check(cuda.cuModuleLoadData(&module_, trimtab_kernel_image), "load trimtab's kernels");
  cuda.check(cuda.cuModuleGetFunction(&exchange_, module_, "trimtab_exchange"), "load a kernel");
  cuda.check(cuda.cuModuleGetFunction(&transfer_small_, module_, "trimtab_transfer_small"), "load a kernel");
  cuda.check(cuda.cuModuleGetFunction(&transfer_large_, module_, "trimtab_transfer_large"), "load a kernel");
  cuda.check(cuda.cuModuleGetFunction(&copy_small_, module_, "trimtab_copy_small"), "load a kernel");
  cuda.check(cuda.cuModuleGetFunction(&copy_medium_, module_, "trimtab_copy_medium"), "load a kernel");
  if (int version = 0; cuda.cuDriverGetVersion(&version) != CUDA_SUCCESS || version < 12010 ||
                       cuda.cuModuleGetFunction(&copy_large_, module_, "trimtab_copy_large") != CUDA_SUCCESS) {
    copy_large_ = nullptr;
  }
  for (std::size_t index = 0; index < scalars.size(); ++index) {
    const std::string kernel = std::string{"trimtab_reduce_"} + scalars[index];
    cuda.check(cuda.cuModuleGetFunction(&reduce_[index], module_, kernel.c_str()), "load a kernel");
  }
}

void Kernels::exchange(const DeviceExchange& exchange, CUstream stream) const {
  KernelArguments arguments = arguments_for(exchange);
  launch(exchange_, arguments, arguments.source_count, stream);
}

void Kernels::reduce(const DeviceReduction& reduction, CUstream stream, const StreamSignal& signal) const {
  KernelArguments arguments = arguments_for({reduction.sources, reduction.destinations, reduction.bytes});
  arguments.signal = signal;
  arguments.op = reduction.arithmetic.op;
  arguments.scalar = canonical_scalar(reduction.arithmetic);
  launch(reduce_[std::min(static_cast<std::size_t>(arguments.scalar), common_scalar_count)], arguments, 1, stream);
}

// Each warp gets one tile. Blocks start in order, so those that run at any time work on neighbouring memory, which is a
// twentieth faster than warps that loop and drift apart. Counting that many blocks for the flag would lose it again.
bool Kernels::copy(std::span<const Transfer> transfers, KernelFlag flag, CUstream stream) const {
  const unsigned most_counted_blocks = 2 * copy_blocks_per_multiprocessor * std::max(multiprocessors_, 1);
  bool raises_flag = false;
  const auto launch_batch = [&](CUfunction kernel, auto& batch) {
    transfers = transfers.subspan(batch.fill(transfers.data(), transfers.size()));
    const auto blocks = static_cast<unsigned>(divide_up(batch.tiles, copy_warps));
    raises_flag = transfers.empty() && blocks <= most_counted_blocks;
    KernelFlag raised = raises_flag ? flag : KernelFlag{};
    std::array<void*, 2> parameters{&batch, &raised};
    cuda_.check(cuda_.cuLaunchKernel(kernel, blocks, 1, 1, copy_threads, 1, 1, 0, stream, parameters.data(), nullptr),
                "launch a kernel");
    return batch.count;
  };
  const auto copies = std::ranges::count_if(transfers, [](const Transfer& transfer) { return transfer.bytes > 0; });
  for (auto left = copies; left > 0;) {
    if (left <= SmallCopyBatch::most_copies) {
      SmallCopyBatch batch;
      left -= launch_batch(copy_small_, batch);
    } else if (left <= MediumCopyBatch::most_copies || copy_large_ == nullptr) {
      MediumCopyBatch batch;
      left -= launch_batch(copy_medium_, batch);
    } else {
      LargeCopyBatch batch;
      left -= launch_batch(copy_large_, batch);
    }
  }
  return raises_flag;
}

bool Kernels::transfer(std::span<const Transfer> transfers, KernelFlag flag, CUstream stream) const {
  if (suits_copy_batch(transfers.data(), transfers.size())) return copy(transfers, flag, stream);
  const BatchGrid grid{kernel_threads,
                       transfer_blocks_per_multiprocessor * static_cast<unsigned>(std::max(multiprocessors_, 1))};
  const auto launch_batch = [&](CUfunction kernel, auto& batch) {
    KernelFlag raised = transfers.empty() ? flag : KernelFlag{};
    std::array<void*, 2> parameters{&batch, &raised};
    cuda_.check(
        cuda_.cuLaunchKernel(kernel, batch.blocks(), 1, 1, kernel_threads, 1, 1, 0, stream, parameters.data(), nullptr),
        "launch a kernel");
  };
  bool launched = false;
  while (!transfers.empty()) {
    LargeBatch large;
    transfers = transfers.subspan(fill_batch(large, transfers.data(), transfers.size(), grid));
    if (large.transfer_count == 0) break;
    if (!fits_small_batch(large)) {
      launch_batch(transfer_large_, large);
    } else {
      SmallBatch small = small_batch_of(large);
      launch_batch(transfer_small_, small);
    }
    launched = true;
  }
  return launched;
}

void Kernels::launch(CUfunction kernel, KernelArguments& arguments, unsigned rows, CUstream stream) const {
  if (arguments.bytes == 0 || arguments.source_count == 0) return;
  // Several waves of blocks even out the multiprocessors; the kernels loop over whatever remains.
  const std::size_t most_blocks = std::size_t{64} * multiprocessors_;
  const std::size_t blocks = divide_up(arguments.bytes, std::size_t{arguments.alignment} * kernel_threads);
  std::array<void*, 1> parameters{&arguments};
  cuda_.check(cuda_.cuLaunchKernel(kernel, static_cast<unsigned>(std::min(blocks, most_blocks)), rows, 1,
                                   kernel_threads, 1, 1, 0, stream, parameters.data(), nullptr),
              "launch a kernel");
}

}  // namespace trimtab
