// One one-sided call, free of MPI's types.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/error.hpp"
#include "datatype/buffer.hpp"

namespace trimtab::rma {

// What MPI has an error class for.
enum class Mistake : std::uint8_t { epoch, range, attach, base, size };

class Misuse : public Error {
 public:
  template <typename... Arguments>
  Misuse(Mistake mistake, fmt::format_string<Arguments...> format, Arguments&&... arguments)
      : Error{Fault::bad_input, format, std::forward<Arguments>(arguments)...}, mistake_{mistake} {}

  [[nodiscard]] Mistake mistake() const { return mistake_; }

 private:
  Mistake mistake_;
};

enum class Change : std::uint8_t { none, replace, fold, replace_if_equal };

// What a call does to the window's memory. It travels between ranks.
struct Effect {
  Operation op = Operation::put;
  Change change = Change::replace;
  bool fetches = false;
  Arithmetic arithmetic;            // for Change::fold
  std::uint32_t element_bytes = 1;  // a call is cut into pieces only between elements
  std::array<std::byte, 8> comparand{};

  [[nodiscard]] bool is_atomic() const { return op == Operation::accumulate; }
  [[nodiscard]] bool has_operand() const { return change != Change::none; }
  [[nodiscard]] std::size_t alignment() const {
    return change == Change::fold ? scalar_alignment(arithmetic.scalar) : 1;
  }
};

struct Access {
  Effect effect;
  // The caller's buffers. Those that the effect has no use for are empty.
  Buffer origin;
  Buffer result;
  Buffer compare;
  int rank = 0;
  std::ptrdiff_t displacement = 0;
  Buffer target;                                         // its base and location are not known yet
  std::size_t bytes = 0;                                 // how many of the target's packed bytes take part
  std::array<std::shared_ptr<const Layout>, 3> layouts;  // the datatypes may be freed once the call has returned

  // The buffer whose kind tables select on.
  [[nodiscard]] const Buffer& foremost() const { return effect.has_operand() ? origin : result; }
  // How many of the bytes that take part meet the operand. Any others are only fetched.
  [[nodiscard]] std::size_t operand_bytes() const { return effect.has_operand() ? origin.packed_bytes() : 0; }
  [[nodiscard]] bool has_gaps() const {
    return !target.is_dense() || (origin && !origin.is_dense()) || (result && !result.is_dense());
  }
  // Null if the CPU can reach all of the caller's buffers.
  [[nodiscard]] Device* gpu() const {
    for (const Buffer* const buffer : {&origin, &result, &compare}) {
      if (buffer->is_on_gpu()) return buffer->location.device;
    }
    return nullptr;
  }
};

}  // namespace trimtab::rma
