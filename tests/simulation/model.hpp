// What each collective must give, computed without any of the product's code, and buffers to run it on.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <ostream>
#include <vector>

#include "core/catalogue.hpp"
#include "core/problem.hpp"
#include "memory/device.hpp"

namespace trimtab::simulation {

using Bytes = std::vector<std::byte>;

inline constexpr std::size_t word_bytes = sizeof(std::uint32_t);

struct Case {
  Operation op = Operation::barrier;
  std::size_t bytes = 0;  // as Problem::bytes
  int root = 0;
  bool in_place = false;
  // A reduction sums words. With larger elements it composes affine maps, two words each, which does not commute.
  std::size_t element_bytes = word_bytes;
  unsigned seed = 0;

  [[nodiscard]] bool commutes() const { return element_bytes == word_bytes; }
};

std::ostream& operator<<(std::ostream& out, const Case& call);

Bytes random_bytes(std::size_t count, std::uint64_t seed);

// right = left o right
void compose_affine(const std::uint32_t* left, std::uint32_t* right);

// Every algorithm of the catalogue, with the smallest chunks so that short messages take many, and with each radix.
std::vector<Choice> choices_to_test();

struct Placement {
  MemoryKind kind = MemoryKind::host;
  bool strided = false;    // a gap follows every word
  std::size_t offset = 0;  // from an aligned address
};

void wait_for(Device& device);

// Memory of any kind whose gaps and surroundings are checked too.
class TestBuffer {
 public:
  TestBuffer(const Bytes& packed, const Placement& placement, Device* device);
  TestBuffer(const TestBuffer&) = delete;
  TestBuffer& operator=(const TestBuffer&) = delete;
  ~TestBuffer();

  [[nodiscard]] std::byte* data() const { return memory_ + guard_bytes + placement_.offset; }
  [[nodiscard]] const Placement& placement() const { return placement_; }
  // From data(), gaps included.
  [[nodiscard]] Bytes read(std::size_t bytes) const;
  [[nodiscard]] testing::AssertionResult holds(const Bytes& packed) const;

 private:
  static constexpr std::size_t guard_bytes = 64;

  [[nodiscard]] Bytes image_of(const Bytes& packed) const;
  [[nodiscard]] Bytes image() const;

  Placement placement_;
  Device* device_;
  Bytes host_;
  std::byte* memory_;
};

// One rank's buffers for a case, as MPI would have them: a broadcast and an in-place call use only `receive`.
class RankBuffers {
 public:
  struct Setup {
    int rank = 0;
    int ranks = 1;
    Placement send;
    Placement receive;
    Device* device = nullptr;
  };

  RankBuffers(const Case& call, const Setup& setup);

  // The result is right, and the send buffer is as it was.
  [[nodiscard]] testing::AssertionResult verify() const;

  std::optional<TestBuffer> send;
  std::optional<TestBuffer> receive;

 private:
  Bytes input_;
  Bytes expected_;
};

}  // namespace trimtab::simulation
