// Windows of any kind and flavour for the one-sided scenarios, which run on any number of ranks from two.
#pragma once

#include <cstring>
#include <functional>

#include "tests/messages/buffer.hpp"
#include "tests/one_sided/groups.hpp"

namespace scenario {

enum class Flavour : std::uint8_t { create, allocate, dynamic };
inline constexpr std::array all_flavours{Flavour::create, Flavour::allocate, Flavour::dynamic};

// How an access is completed.
enum class Closing : std::uint8_t { fence, complete, test, unlock, unlock_all, flush, flush_local, request };
inline constexpr std::array all_closings{Closing::fence,       Closing::complete,   Closing::test,
                                         Closing::unlock,      Closing::unlock_all, Closing::flush,
                                         Closing::flush_local, Closing::request};

// In a ring, each rank is the origin for the next.
inline int next_rank() { return (rank() + 1) % size(); }
inline int previous_rank() { return (rank() + size() - 1) % size(); }

// Memory that a window can be made of.
class Allotment {
 public:
  Allotment(Kind kind, std::size_t bytes);
  // Does not own it.
  Allotment(Kind kind, std::byte* memory) : kind_{kind}, memory_{memory, [](std::byte*) {}} {}

  [[nodiscard]] std::byte* data() const { return memory_.get(); }
  [[nodiscard]] MPI_Aint address() const;
  void write(const Bytes& content, std::size_t offset = 0) const;
  [[nodiscard]] Bytes read(std::size_t bytes, std::size_t offset = 0) const;

 private:
  Kind kind_;
  std::shared_ptr<std::byte> memory_;
};

// Collective. It starts as zeros, and its errors are failed checks unless expect_error() comes next.
class TestWindow {
 public:
  TestWindow(Kind kind, std::size_t bytes, Flavour flavour = Flavour::create, MPI_Comm comm = MPI_COMM_WORLD);
  TestWindow(const TestWindow&) = delete;
  TestWindow& operator=(const TestWindow&) = delete;
  ~TestWindow();

  operator MPI_Win() const { return handle; }  // NOLINT(*-explicit-*)
  [[nodiscard]] const Allotment& block() const { return block_; }
  [[nodiscard]] MPI_Aint place(int target, std::size_t offset = 0) const {
    return bases_[target] + static_cast<MPI_Aint>(offset);
  }

  // Both are collective, between epochs.
  void fill(const Bytes& content) const;
  void expect(const Bytes& content, Place place = Place::current()) const;

  // Collective: an epoch of the ring. `access` gets null unless it is to make a request, and `completed` runs as soon
  // as MPI says that the origin's buffers are its own again.
  void ring_epoch(Closing closing, const std::function<void(MPI_Request*)>& access,
                  const std::function<void()>& completed) const;

  MPI_Win handle = MPI_WIN_NULL;

 private:
  MPI_Comm comm_;
  Allotment block_;
  std::vector<MPI_Aint> bases_;
};

// Collective. Where Open MPI has no component for them, windows of host memory are trimtab's too.
bool open_mpi_makes_windows();

// Makes the window's errors count for expect_error().
void watch_errors(MPI_Win window);
// The call is of this class, and tells the window's error handler once.
void expect_error(int error_class, const std::function<int()>& call, Place place = Place::current());

// The option `windows` lists kinds. In a `mixed` window the even ranks have device memory and the odd ones host memory.
void for_window_kinds(const std::function<void(Kind own, const std::string& name)>& attempt);
Kind kind_named(const std::string& name);

MPI_Info hint(const char* key, const std::string& value);

template <typename Value>
Bytes bytes_of(const std::vector<Value>& values) {
  Bytes bytes(values.size() * sizeof(Value));
  std::memcpy(bytes.data(), values.data(), bytes.size());
  return bytes;
}

template <typename Value>
Value first_in(const Bytes& bytes) {
  Value value{};
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

inline Bytes one_int(int value) { return bytes_of(std::vector{value}); }

}  // namespace scenario
