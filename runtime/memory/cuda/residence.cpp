#include "memory/cuda/residence.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "core/text.hpp"
#include "memory/host_copy.hpp"

namespace trimtab {
namespace {

// The driver takes a page out of the CPU's page tables when it moves it to a GPU.
bool cpu_maps(CUdeviceptr address) {
  static const auto page_bytes = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  unsigned char state = 0;
  return ::mincore(reinterpret_cast<void*>(round_down(address, page_bytes)), 1, &state) == 0 && (state & 1) != 0;
}

}  // namespace

void Residence::release() const {
  if (trial_memory_ != 0) cuda_.cuMemFree(trial_memory_);
}

// Sandboxes, and Linux itself for a user who may not write the driver's device file, call every page resident.
bool Residence::page_tables_tell() {
  std::call_once(tried_, [&] {
    // The driver moves up to 2 MiB around a touched page, so the middle of this has no neighbours.
    constexpr std::size_t trial_bytes = 4 * mebibyte;
    if (cuda_.cuMemAllocManaged(&trial_memory_, trial_bytes, CU_MEM_ATTACH_GLOBAL) != CUDA_SUCCESS) return;
    const CUdeviceptr middle = trial_memory_ + trial_bytes / 2;
    if (cpu_maps(middle)) return;
    *reinterpret_cast<volatile char*>(middle) = 1;
    page_tables_tell_ = cpu_maps(middle);
  });
  return page_tables_tell_;
}

bool Residence::is_on_host(const std::byte* memory, std::size_t bytes) {
  const CUdeviceptr first = device_address(memory);
  int place = CU_DEVICE_INVALID;
  const auto ask = [&](CUmem_range_attribute attribute) {
    return cuda_.cuMemRangeGetAttribute(&place, sizeof place, attribute, first, bytes) == CUDA_SUCCESS;
  };
  if (!ask(CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION)) return false;
  if (place != CU_DEVICE_INVALID) return place == CU_DEVICE_CPU;
  if (!page_tables_tell()) return ask(CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION) && place == CU_DEVICE_CPU;

  // The majority of three samples, or one for a range too short to be split.
  const bool middle = cpu_maps(first + bytes / 2);
  if (bytes <= 64 * kibibyte || cpu_maps(first + bytes / 6) == middle) return middle;
  return cpu_maps(first + bytes / 6 * 5);
}

}  // namespace trimtab
