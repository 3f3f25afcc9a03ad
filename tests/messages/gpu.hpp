// What a program does with its GPU apart from MPI, so that one scenario serves the simulated GPU and the real one.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace scenario {

// `pooled` is from cudaMallocAsync and `mapped` from the virtual-memory API: device memory that IPC cannot export.
enum class Kind : std::uint8_t { host, pinned, managed, device, pooled, mapped };
inline constexpr std::array<std::string_view, 6> kind_names{"host", "pinned", "managed", "device", "pooled", "mapped"};
inline constexpr std::array four_kinds{Kind::host, Kind::pinned, Kind::managed, Kind::device};

inline std::string name_of(Kind kind) { return std::string{kind_names.at(static_cast<std::size_t>(kind))}; }

// What the library may pin under the simulated GPU's fault "pinned_budget".
inline constexpr std::size_t small_pinned_budget_bytes = 600'000;

// For every kind but `host`.
class Gpu {
 public:
  struct Counts {
    std::size_t launches = 0;  // copies and kernels, so far
    // Only the simulated GPU knows these.
    std::optional<std::size_t> mapped_bytes;       // now, the peers' memory among them
    std::optional<std::size_t> starts;             // requests for a device, so far
    std::optional<std::size_t> most_pinned_bytes;  // that the library has held at once
    std::optional<std::size_t> most_device_bytes;
    std::optional<std::size_t> pins_over_budget;  // requests for pinned memory, so far
  };

  virtual ~Gpu() = default;

  virtual std::byte* allocate(Kind kind, std::size_t bytes) = 0;
  virtual void release(Kind kind, std::byte* memory) = 0;
  virtual std::size_t free_bytes() = 0;
  // Whole pages of the program's own host memory.
  virtual void pin(std::byte* memory, std::size_t bytes) = 0;
  virtual void unpin(std::byte* memory) = 0;

  // These two are done when they return, and wait for no other work.
  virtual void write(std::byte* to, const std::byte* from, std::size_t bytes) = 0;
  virtual void read(std::byte* to, const std::byte* from, std::size_t bytes) = 0;

  // A cudaMemset and then a cudaMemcpy that return long before they are done, and the wait for them.
  virtual void write_unawaited(std::byte* to, const std::byte* from, std::size_t bytes) = 0;
  virtual void await_writes(std::byte* memory) = 0;

  virtual void move_pages(std::byte* managed, std::size_t bytes, bool to_host) = 0;
  // Starts a kernel that outlasts a message.
  virtual void keep_busy() = 0;

  // The real GPU counts, and has faults, only under libtrimtab_shimmed.so. Faults last for the rest of the job and
  // spare the calls above.
  virtual std::optional<Counts> counts() = 0;
  virtual bool inject(std::string_view fault) = 0;
};

}  // namespace scenario
