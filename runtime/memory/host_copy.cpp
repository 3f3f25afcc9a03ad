#include "memory/host_copy.hpp"

#include <cstdint>

#include "memory/host_fold.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace trimtab {
namespace {

void claim_line(std::byte* line) {
#ifdef __x86_64__
  asm volatile("prefetchw %0" : : "m"(*line));  // without -mprfchw the built-in would fetch it only for reading
#else
  __builtin_prefetch(line, 1);
#endif
}

}  // namespace

void claim_lines(std::byte* first, std::size_t bytes) {
  for (std::size_t offset = 0; offset < bytes; offset += cache_line_bytes) claim_line(first + offset);
}

void copy_to_shared(std::byte* to, const std::byte* from, std::size_t bytes) {
  constexpr std::size_t lead_bytes = 32 * cache_line_bytes;
  claim_lines(to, std::min(bytes, lead_bytes));
  std::size_t offset = 0;
  for (; offset + lead_bytes < bytes; offset += cache_line_bytes) {
    claim_line(to + offset + lead_bytes);
    __builtin_prefetch(from + std::min(offset + 2 * lead_bytes, bytes), 0, 2);
    std::memcpy(to + offset, from + offset, cache_line_bytes);
  }
  copy_bytes(to + offset, from + offset, bytes - offset);
}

void copy_from_shared(std::byte* to, const std::byte* from, std::size_t bytes) {
  std::size_t offset = 0;
#ifdef __x86_64__
  // memcpy's string instruction is several times slower than plain moves there, unless both sides are aligned alike.
  if (__builtin_cpu_is("amd") && to != from) {
    for (; offset + cache_line_bytes <= bytes; offset += cache_line_bytes) {
      std::memcpy(to + offset, from + offset, cache_line_bytes);
    }
  }
#endif
  copy_bytes(to + offset, from + offset, bytes - offset);
}

#ifdef __x86_64__
namespace {

[[gnu::target("avx512f")]] void stream_lines_avx512(std::byte* to, const std::byte* from, std::size_t bytes) {
  for (std::size_t offset = 0; offset < bytes; offset += sizeof(__m512i)) {
    _mm512_stream_si512(reinterpret_cast<__m512i*>(to + offset), _mm512_loadu_si512(from + offset));
  }
}

void stream_lines_sse2(std::byte* to, const std::byte* from, std::size_t bytes) {
  for (std::size_t offset = 0; offset < bytes; offset += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + offset),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + offset)));
  }
}

}  // namespace

void stream_bytes(std::byte* to, const std::byte* from, std::size_t bytes) {
  if (to == from) return;
  const auto address = reinterpret_cast<std::uintptr_t>(to);
  const std::size_t head = std::min(bytes, round_up(address, cache_line_bytes) - address);
  const std::size_t body = round_down(bytes - head, cache_line_bytes);
  copy_bytes(to, from, head);
  if (best_instruction_set() == InstructionSet::avx512) {
    stream_lines_avx512(to + head, from + head, body);
  } else {
    stream_lines_sse2(to + head, from + head, body);
  }
  copy_bytes(to + head + body, from + head + body, bytes - head - body);
  _mm_sfence();  // streaming stores are not ordered by a later release store
}
#else
void stream_bytes(std::byte* to, const std::byte* from, std::size_t bytes) { copy_bytes(to, from, bytes); }
#endif

}  // namespace trimtab
