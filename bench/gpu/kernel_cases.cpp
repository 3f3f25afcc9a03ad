#include <array>
#include <cmath>
#include <cstring>
#include <memory>
#include <numbers>

#include "bench/gpu/cases.hpp"
#include "core/error.hpp"
#include "datatype/region.hpp"
#include "memory/codec.hpp"
#include "memory/host_copy.hpp"

namespace trimtab::gpu_bench {
namespace {

// `bytes` of the values at 0, 1, 2, ..
template <typename Real, typename ValueAt>
Bytes tabulated(std::size_t bytes, ValueAt value_at) {
  Bytes data(round_up(bytes, sizeof(Real)));
  for (std::size_t i = 0; i * sizeof(Real) < bytes; ++i) {
    const auto value = static_cast<Real>(value_at(i));
    std::memcpy(&data[i * sizeof value], &value, sizeof value);
  }
  data.resize(bytes);
  return data;
}

// One element of a datatype.
struct Blocks {
  std::vector<Footprint> blocks;
  std::ptrdiff_t extent = 0;
};

Blocks vector_blocks() { return {{{0, 8}}, 16}; }

Blocks row_blocks() { return {{{0, 1024}}, 2048}; }

Blocks indexed_blocks() {
  Blocks type;
  for (const std::byte random : noise(1000, 9)) {
    const auto bits = static_cast<std::ptrdiff_t>(random);
    const std::ptrdiff_t end = type.extent + 8 * (1 + bits % 8);
    type.blocks.push_back({type.extent, end});
    type.extent = end + 8 * (1 + bits / 8 % 8);
  }
  return type;
}

std::shared_ptr<const Layout> layout_of(const Blocks& type) {
  const auto layout = std::make_shared<Layout>();
  for (const Footprint& block : type.blocks) layout->append(std::make_shared<Layout>(block.bytes()), block.begin, 1, 0);
  layout->set_extent(type.extent);
  return layout;
}

// What packing or unpacking must do, worked out without Layout.
void move_blocks(const Blocks& type, Bytes& spread, Bytes& packed, bool packs) {
  std::size_t done = 0;
  for (std::byte* element = spread.data(); done < packed.size(); element += type.extent) {
    for (const Footprint& block : type.blocks) {
      const std::size_t bytes = std::min(block.bytes(), packed.size() - done);
      std::byte* const in_place = element + block.begin;
      copy_bytes(packs ? packed.data() + done : in_place, packs ? in_place : packed.data() + done, bytes);
      done += bytes;
    }
  }
}

template <Blocks (*Type)(), bool Packs>
Trial pack_trial(Rig& rig, std::size_t bytes) {
  Device& device = rig.kernels();
  const Blocks type = Type();
  const auto layout = layout_of(type);
  const std::size_t count = divide_up(bytes, layout->bytes());
  Bytes spread = noise(count * static_cast<std::size_t>(type.extent), 10);
  Bytes packed = noise(bytes, 11);
  std::byte* const base = rig.holding(MemoryKind::device, spread);
  const Region dense{rig.holding(MemoryKind::device, packed)};
  const auto held = region_of({base, layout.get(), count, rig.locate(base)}, rig.pool());
  if (!held) throw Error{Fault::cannot_run, "no room for the datatype's table"};
  const Transfer transfer{Packs ? dense : held->region, Packs ? held->region : dense, bytes};
  move_blocks(type, spread, packed, Packs);
  return {[&device, transfer, layout, held] { device.transfer({&transfer, 1}); },
          expecting(rig, Packs ? dense.base : base, std::move(Packs ? packed : spread))};
}

template <typename Real>
Trial reduce_trial(Rig& rig, std::size_t bytes) {
  Device& device = rig.kernels();
  const auto multiples = [bytes](std::size_t factor) {
    return tabulated<Real>(bytes, [factor](std::size_t i) { return factor * (1 + i % 65'521); });
  };
  const std::array<const std::byte*, 2> sources{rig.holding(MemoryKind::device, multiples(2)),
                                                rig.holding(MemoryKind::device, multiples(3))};
  std::byte* const sum = rig.holding(MemoryKind::device, Bytes(bytes));
  const Arithmetic arithmetic{sizeof(Real) == 4 ? Scalar::f32 : Scalar::f64, Operator::sum};
  return {[=, &device] { device.reduce({sources, {&sum, 1}, bytes, arithmetic}); }, expecting(rig, sum, multiples(5))};
}

// sin(x)cos(y)sin(z) at 256 points a period. It starts at the second plane, as the first is all zeros.
template <typename Real>
Bytes smooth_field(std::size_t bytes) {
  std::array<double, 256> sine{};
  for (std::size_t i = 0; i < 256; ++i) sine[i] = std::sin(static_cast<double>(i) * std::numbers::pi / 128);
  return tabulated<Real>(
      bytes, [&](std::size_t i) { return sine[i % 256] * sine[(i / 256 + 64) % 256] * sine[(i / 65536 + 1) % 256]; });
}

double quotient(std::size_t plain_bytes, std::size_t encoded_bytes) {
  return static_cast<double>(plain_bytes) / static_cast<double>(encoded_bytes);
}

bool decodes_to(const Bytes& stream, std::size_t word_bytes, const Bytes& plain) {
  Bytes restored(plain.size());
  try {
    decode_on_host(stream.data(), stream.size(), word_bytes, restored.data(), restored.size());
  } catch (const Error&) {
    return false;
  }
  return restored == plain;
}

Trial encode_trial(Rig& rig, Bytes plain, std::size_t word_bytes) {
  const Encoding job{rig.holding(MemoryKind::device, plain), plain.size(), word_bytes,
                     rig.holding(MemoryKind::device, Bytes(encoded_bound(plain.size()))),
                     reinterpret_cast<std::uint64_t*>(rig.allocate(MemoryKind::pinned, sizeof(std::uint64_t)))};
  return {[&device = rig.kernels(), job] { device.encode(job); },
          [&rig, job, plain = std::move(plain)] {
            const std::size_t length = *job.encoded_bytes;
            if (length == 0 || length > encoded_bound(job.bytes)) return Verdict{};
            return Verdict{decodes_to(rig.read(job.encoded, length), job.word_bytes, plain),
                           quotient(job.bytes, length)};
          },
          [job] { *job.encoded_bytes = 0; }};
}

Trial decode_trial(Rig& rig, Bytes plain, std::size_t word_bytes) {
  Bytes stream(encoded_bound(plain.size()));
  stream.resize(encode_on_host(plain.data(), plain.size(), word_bytes, stream.data()));
  const Decoding job{rig.holding(MemoryKind::device, stream), stream.size(), word_bytes,
                     rig.holding(MemoryKind::device, Bytes(plain.size(), std::byte{0xff})), plain.size()};
  return {[&device = rig.kernels(), job] { device.decode(job); },
          [&rig, job, plain = std::move(plain)] {
            return Verdict{rig.read(job.plain, job.bytes) == plain, quotient(job.bytes, job.encoded_bytes)};
          }};
}

template <typename Real>
void add_codec_cases(std::vector<Case>& cases, std::string_view type) {
  for (const bool smooth : {true, false}) {
    for (const bool encodes : {true, false}) {
      cases.push_back({"codec",
                       fmt::format("{}_{}_{}", encodes ? "encode" : "decode", smooth ? "smooth" : "random", type),
                       MemoryKind::device, [=](Rig& rig, std::size_t bytes) {
                         const auto trial = encodes ? encode_trial : decode_trial;
                         return trial(rig, smooth ? smooth_field<Real>(bytes) : noise(bytes, 12), sizeof(Real));
                       }});
    }
  }
}

}  // namespace

std::vector<Case> kernel_cases() {
  constexpr MemoryKind device = MemoryKind::device;
  std::vector<Case> cases{{"pack", "pack_vector", device, pack_trial<vector_blocks, true>},
                          {"pack", "unpack_vector", device, pack_trial<vector_blocks, false>},
                          {"pack", "pack_rows", device, pack_trial<row_blocks, true>},
                          {"pack", "unpack_rows", device, pack_trial<row_blocks, false>},
                          {"pack", "pack_indexed", device, pack_trial<indexed_blocks, true>},
                          {"pack", "unpack_indexed", device, pack_trial<indexed_blocks, false>},
                          {"reduce", "sum_float", device, reduce_trial<float>, sizeof(float)},
                          {"reduce", "sum_double", device, reduce_trial<double>, sizeof(double)}};
  add_codec_cases<float>(cases, "float");
  add_codec_cases<double>(cases, "double");
  return cases;
}

}  // namespace trimtab::gpu_bench
