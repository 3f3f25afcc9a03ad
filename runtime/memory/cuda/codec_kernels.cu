// The kernels behind Device::encode and Device::decode. A block codes one tile in shared memory, a thread one group.
// No block waits for another: each takes its place in the stream from a counter.
#include <cstdint>

#include "memory/codec_format.hpp"

namespace trimtab::codec {
namespace {

constexpr unsigned warp_lanes = 32;
constexpr unsigned tile_warps = tile_groups / warp_lanes;

// The tiles placed so far, above the 16-byte units that they fill. The last one to be placed clears it for the next
// launch, which cannot overlap this one: every queue loads its own copy of this module.
__device__ unsigned long long placed = 0;
constexpr unsigned placed_unit_bits = 36;

// With one spare unit, which the writer and the reader may touch.
template <typename Word>
struct alignas(codec_alignment) SharedTile {
  std::byte bytes[tile_bytes<Word> + codec_alignment];
};

template <typename Word>
struct alignas(codec_alignment) Group {
  Word words[group_words];
};

// Into memory that starts as zeros. Neighbouring threads share words.
struct SharedWriter {
  unsigned* words;
  unsigned position;

  __device__ __forceinline__ void put(std::uint32_t value, unsigned bits) {
    const std::uint64_t window = std::uint64_t{value} << position % 32;
    atomicOr(&words[position / 32], static_cast<unsigned>(window));
    if (window >> 32 != 0) atomicOr(&words[position / 32 + 1], static_cast<unsigned>(window >> 32));
    position += bits;
  }
};

struct SharedReader {
  const unsigned* words;
  unsigned position;

  // Whatever follows is left in the higher bits.
  __device__ __forceinline__ std::uint32_t take(unsigned bits) {
    const std::uint32_t window = __funnelshift_r(words[position / 32], words[position / 32 + 1], position % 32);
    position += bits;
    return window;
  }
};

// Copies `bytes`, then writes zeros up to `filled_bytes`, which is at most a group further.
__device__ __forceinline__ void copy_tile(std::byte* to, const std::byte* from, unsigned bytes, unsigned filled_bytes) {
  const unsigned units = bytes / sizeof(uint4);
  for (unsigned unit = threadIdx.x; unit < units; unit += tile_groups) {
    reinterpret_cast<uint4*>(to)[unit] = reinterpret_cast<const uint4*>(from)[unit];
  }
  const unsigned rest = units * sizeof(uint4) + threadIdx.x;
  if (rest < filled_bytes) to[rest] = rest < bytes ? from[rest] : std::byte{};
}

template <typename Value>
struct Sums {
  Value before;  // of the lower threads
  Value all;
};

// Also a barrier for the block. No two calls may share `warp_sums`, as slow warps may still be reading it.
template <typename Value>
__device__ __forceinline__ Sums<Value> sum_over_block(Value own, Value (&warp_sums)[tile_warps]) {
  const unsigned lane = threadIdx.x % warp_lanes;
  const unsigned warp = threadIdx.x / warp_lanes;
  Value running = own;
#pragma unroll
  for (unsigned distance = 1; distance < warp_lanes; distance *= 2) {
    const Value lower = __shfl_up_sync(~0U, running, distance);
    if (lane >= distance) running += lower;
  }
  if (lane == warp_lanes - 1) warp_sums[warp] = running;
  __syncthreads();
  Sums<Value> sums{running - own, 0};
#pragma unroll
  for (unsigned other = 0; other < tile_warps; ++other) {
    if (other < warp) sums.before += warp_sums[other];
    sums.all += warp_sums[other];
  }
  return sums;
}

// Finds room for this block's tile and enters it in the directory. Returns its offset.
template <typename Word>
__device__ __forceinline__ std::size_t place_tile(const Encoding& job, unsigned length) {
  const Tiling<Word> tiling{job.bytes};
  constexpr unsigned long long one_tile = 1ULL << placed_unit_bits;
  const unsigned long long earlier = atomicAdd(&placed, one_tile + padded(length) / codec_alignment);
  const std::size_t offset = tiling.directory_bytes() + earlier % one_tile * codec_alignment;
  Entry* const directory = reinterpret_cast<Entry*>(job.encoded);
  directory[blockIdx.x] = entry_of({offset, length});
  if (earlier / one_tile + 1 == tiling.tiles()) {
    atomicExch(&placed, 0ULL);
    if (tiling.tiles() * sizeof(Entry) < tiling.directory_bytes()) directory[tiling.tiles()] = 0;
    *job.encoded_bytes = offset + padded(length);
  }
  return offset;
}

template <typename Word>
__device__ __forceinline__ void encode(const Encoding& job) {
  __shared__ SharedTile<Word> plain;
  __shared__ SharedTile<Word> coded;
  __shared__ unsigned width_sums[tile_warps];
  __shared__ std::size_t offset;
  const Tiling<Word> tiling{job.bytes};
  const unsigned bytes = tiling.bytes_in(blockIdx.x);
  const unsigned groups = tiling.groups_in(blockIdx.x);
  const unsigned group = threadIdx.x;

  copy_tile(plain.bytes, job.plain + tiling.start_of(blockIdx.x), bytes, groups * group_bytes<Word>);
  for (unsigned unit = threadIdx.x; unit < tile_bytes<Word> / sizeof(uint4); unit += tile_groups) {
    reinterpret_cast<uint4*>(coded.bytes)[unit] = uint4{};
  }
  __syncthreads();

  Word residuals[group_words] = {};
  if (group < groups) {
    const Group<Word>* const all = reinterpret_cast<const Group<Word>*>(plain.bytes);
    const Group<Word> own = all[group];
    Word words[order + group_words];
    for (unsigned i = 0; i < order; ++i) words[i] = group > 0 ? all[group - 1].words[group_words - order + i] : 0;
    for (unsigned i = 0; i < group_words; ++i) words[order + i] = own.words[i];
    for (unsigned i = 0; i < group_words; ++i) residuals[i] = residual_of(&words[i]);
  }
  const unsigned width = width_of(residuals);
  const Sums<unsigned> widths = sum_over_block(width, width_sums);
  const bool shrinks = groups + widths.all < bytes;
  const unsigned length = shrinks ? groups + widths.all : bytes;

  if (threadIdx.x == 0) offset = place_tile<Word>(job, length);
  if (shrinks && width > 0) {
    SharedWriter writer{reinterpret_cast<unsigned*>(coded.bytes), 8 * group};
    writer.put(width, 8);
    writer.position = 8 * (groups + widths.before);
    write_group(residuals, width, writer);
  }
  __syncthreads();
  const unsigned padded_length = padded(length);  // both tiles end in zeros
  copy_tile(job.encoded + offset, shrinks ? coded.bytes : plain.bytes, padded_length, padded_length);
}

// Returns whether the tile is sound, alike in every thread.
template <typename Word>
__device__ __forceinline__ bool decode_tile(const Decoding& job) {
  __shared__ SharedTile<Word> tile;
  __shared__ unsigned width_sums[tile_warps];
  __shared__ Word word_sums[order][tile_warps];
  const Tiling<Word> tiling{job.bytes};
  const unsigned bytes = tiling.bytes_in(blockIdx.x);
  const unsigned groups = tiling.groups_in(blockIdx.x);
  const unsigned group = threadIdx.x;
  std::byte* const plain = job.plain + tiling.start_of(blockIdx.x);

  if (job.encoded_bytes < tiling.directory_bytes()) return false;
  const Place place = place_of(reinterpret_cast<const Entry*>(job.encoded)[blockIdx.x]);
  if (!is_sound(place, tiling, blockIdx.x, job.encoded_bytes)) return false;
  if (place.length == bytes) {
    copy_tile(plain, job.encoded + place.offset, bytes, bytes);
    return true;
  }
  const unsigned padded_length = padded(place.length);
  copy_tile(tile.bytes, job.encoded + place.offset, padded_length, padded_length);
  __syncthreads();

  const unsigned width = group < groups ? static_cast<unsigned>(tile.bytes[group]) : 0;
  const Sums<unsigned> widths = sum_over_block(claimed_bytes<Word>(width), width_sums);
  if (groups + widths.all != place.length) return false;

  Group<Word> own;
  SharedReader reader{reinterpret_cast<const unsigned*>(tile.bytes), 8 * (groups + widths.before)};
  for (Word& word : own.words) word = difference_of(read_residual<Word>(width, reader));
  for (auto& warp_sums : word_sums) {
    for (unsigned i = 1; i < group_words; ++i) own.words[i] += own.words[i - 1];
    const Word before = sum_over_block(own.words[group_words - 1], warp_sums).before;
    for (Word& word : own.words) word += before;
  }
  // Every thread read its residuals before the barriers of those sums.
  reinterpret_cast<Group<Word>*>(tile.bytes)[group] = own;
  __syncthreads();
  copy_tile(plain, tile.bytes, bytes, bytes);
  return true;
}

template <typename Word>
__device__ __forceinline__ void decode(const Decoding& job) {
  if (!decode_tile<Word>(job) && threadIdx.x == 0 && job.damaged != nullptr) *job.damaged = 1;
}

}  // namespace

#define TRIMTAB_CODEC_KERNEL extern "C" __global__ __launch_bounds__(tile_groups) void

TRIMTAB_CODEC_KERNEL trimtab_encode_f32(const Encoding job) { encode<std::uint32_t>(job); }
TRIMTAB_CODEC_KERNEL trimtab_encode_f64(const Encoding job) { encode<std::uint64_t>(job); }
TRIMTAB_CODEC_KERNEL trimtab_decode_f32(const Decoding job) { decode<std::uint32_t>(job); }
TRIMTAB_CODEC_KERNEL trimtab_decode_f64(const Decoding job) { decode<std::uint64_t>(job); }

}  // namespace trimtab::codec
