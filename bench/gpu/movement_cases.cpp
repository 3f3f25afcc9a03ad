#include <array>
#include <memory>

#include "bench/gpu/cases.hpp"
#include "core/error.hpp"

namespace trimtab::gpu_bench {
namespace {

enum class Engine : std::uint8_t {
  copy,
  kernel,  // whose end an event tells
  flag,    // a kernel that tells its own end
};

std::function<void()> mover(const Rig& rig, Engine engine, const StridedCopy& job) {
  if (engine == Engine::copy) return [&device = rig.device(), job] { device.copy(job); };
  if (engine == Engine::kernel) {
    return [&device = rig.kernels(), job] { device.exchange({{&job.from, 1}, {&job.to, 1}, job.row_bytes}); };
  }
  const Transfer transfer{{job.to}, {const_cast<std::byte*>(job.from)}, job.row_bytes};
  return [&device = rig.kernels(), transfer] { device.transfer({&transfer, 1}); };
}

auto between(MemoryKind from, MemoryKind to, Engine engine) {
  return [=](Rig& rig, std::size_t bytes) {
    Bytes content = noise(bytes, 1);
    const StridedCopy job{rig.holding(to, Bytes(bytes)), rig.holding(from, content), bytes};
    return Trial{mover(rig, engine, job), expecting(rig, job.to, std::move(content))};
  };
}

Case copy_case(MemoryKind from, MemoryKind to) {
  return {"copy", fmt::format("{}_to_{}", name(from), name(to)), std::min(from, to), between(from, to, Engine::copy)};
}

Case launch_case(const char* title, MemoryKind from, MemoryKind to, Engine engine) {
  return {"launch", title, std::min(from, to), between(from, to, engine), 16, false, false};
}

// Of the partner's memory; closed with the last trial function that holds it.
std::shared_ptr<std::byte> mapping_of(Device& device, const IpcHandle& handle) {
  return {opened(device, handle), [&device](std::byte* mapping) { device.close(mapping); }};
}

// Each call exports a new allocation, as the driver may remember an old one's handle.
Trial export_trial(Partner& partner, Rig& rig, std::size_t bytes) {
  const auto allocation = std::make_shared<Allocation>();
  const auto handle = std::make_shared<IpcHandle>();
  return {.call = [=, &rig] { *handle = exported(rig.device(), *allocation); },
          .check =
              [=, &rig, &partner] {
                rig.copy(allocation->base, noise(bytes, 2).data(), bytes);
                return Verdict{partner.finds_behind(*handle, bytes, 2)};
              },
          .before_call =
              [=, &rig] {
                rig.release_all();
                *allocation = rig.locate(rig.allocate(MemoryKind::device, bytes)).allocation;
              },
          .queues = false};
}

Trial open_trial(Partner& partner, Rig& rig, std::size_t bytes) {
  const IpcHandle handle = partner.offer(bytes, 3);
  const auto mapping = std::make_shared<std::shared_ptr<std::byte>>();
  return {.call = [=, &rig] { *mapping = mapping_of(rig.device(), handle); },
          .check = [=, &rig] { return Verdict{rig.read(mapping->get(), bytes) == noise(bytes, 3)}; },
          .before_call = [=] { mapping->reset(); },
          .queues = false};
}

template <Engine Mover>
Trial get_trial(Partner& partner, Rig& rig, std::size_t bytes) {
  const auto mapping = mapping_of(rig.device(), partner.offer(bytes, 4));
  std::byte* const own = rig.holding(MemoryKind::device, Bytes(bytes));
  return {mover(rig, Mover, {own, mapping.get(), bytes}),
          [&rig, mapping, own, bytes] { return Verdict{rig.read(own, bytes) == noise(bytes, 4)}; }};
}

template <Engine Mover>
Trial put_trial(Partner& partner, Rig& rig, std::size_t bytes) {
  const auto mapping = mapping_of(rig.device(), partner.offer(bytes, 5));
  return {mover(rig, Mover, {mapping.get(), rig.holding(MemoryKind::device, noise(bytes, 6)), bytes}),
          [&partner, mapping, bytes] { return Verdict{partner.finds_in_offer(bytes, 6)}; }};
}

template <bool ToHost>
Trial prefetch_trial(Rig& rig, std::size_t bytes) {
  Bytes content = noise(bytes, 7);
  const std::byte* const managed = rig.holding(MemoryKind::managed, content);
  Device& device = rig.device();
  return {[=, &device] { device.prefetch(managed, bytes, ToHost); }, expecting(rig, managed, std::move(content)),
          [=, &device] { device.prefetch(managed, bytes, !ToHost); }};
}

Trial fault_trial(Rig& rig, std::size_t bytes) {
  Bytes content = noise(bytes, 8);
  const StridedCopy job{rig.holding(MemoryKind::device, Bytes(bytes)), rig.holding(MemoryKind::managed, content),
                        bytes};
  return {mover(rig, Engine::kernel, job), expecting(rig, job.to, std::move(content)),
          [&rig, job] { rig.device().prefetch(job.from, job.row_bytes, /*to_host=*/true); }};
}

}  // namespace

std::vector<Case> movement_cases(Partner& partner) {
  using enum MemoryKind;
  const auto ipc_case = [&partner](const char* title, Trial (*trial)(Partner&, Rig&, std::size_t), bool has_rate) {
    return Case{.op = "ipc",
                .name = title,
                .set_up = [&partner, trial](Rig& rig, std::size_t bytes) { return trial(partner, rig, bytes); },
                .has_rate = has_rate};
  };
  return {copy_case(host, device),
          copy_case(device, host),
          copy_case(pinned, device),
          copy_case(device, pinned),
          copy_case(device, device),
          ipc_case("export", export_trial, false),
          ipc_case("open", open_trial, false),
          ipc_case("get_by_copy", get_trial<Engine::copy>, true),
          ipc_case("put_by_copy", put_trial<Engine::copy>, true),
          ipc_case("get_by_kernel", get_trial<Engine::flag>, true),
          ipc_case("put_by_kernel", put_trial<Engine::flag>, true),
          launch_case("copy_up", pinned, device, Engine::copy),
          launch_case("copy_down", device, pinned, Engine::copy),
          launch_case("kernel", device, device, Engine::kernel),
          launch_case("flag", device, device, Engine::flag),
          launch_case("flag_up", pinned, device, Engine::flag),
          launch_case("flag_down", device, pinned, Engine::flag),
          {"migrate", "prefetch_to_device", managed, prefetch_trial<false>},
          {"migrate", "prefetch_to_host", managed, prefetch_trial<true>},
          {"migrate", "fault_to_device", managed, fault_trial}};
}

}  // namespace trimtab::gpu_bench
