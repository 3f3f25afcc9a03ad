// Reduction loops for host memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "memory/element.hpp"

namespace trimtab {

using Sources = std::span<const std::byte* const>;

// Folds the sources from left to right into `output`, which may be one of them. No alignment is needed.
using HostFold = void (*)(Sources sources, std::byte* output, std::size_t bytes);

enum class InstructionSet : std::uint8_t { baseline, avx2, avx512 };

InstructionSet best_instruction_set();

// `arithmetic` must be defined, and the processor must have `instructions`.
HostFold host_fold(Arithmetic arithmetic, InstructionSet instructions = best_instruction_set());

}  // namespace trimtab
