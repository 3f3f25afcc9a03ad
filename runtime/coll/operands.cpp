#include "coll/operands.hpp"

#include <cstdint>

namespace trimtab {
namespace {

bool needs_copy_on(Substrate substrate, const Buffer& buffer) {
  return buffer && (!buffer.is_dense() || (substrate == Substrate::host && !cpu_can_access(buffer.location.kind)));
}

}  // namespace

Operands::Operands(const Resources& resources, const Request& request, const Entry& how, const Parameters& parameters)
    : resources_{resources},
      request_{request},
      substrate_{how.substrate},
      input_{request.input, needs_copy_on(substrate_, request.input) || (request.in_place && how.separate_input)},
      output_{request.output, needs_copy_on(substrate_, request.output)},
      ready_{substrate_ == Substrate::host && !input_.needs_copy && !output_.needs_copy},
      call_{.op = request.op,
            .input = input_.data(),
            .output = output_.data(),
            .bytes = request.bytes,
            .root = request.root,
            .reduction = request.reduction,
            .parameters = parameters,
            .pool = resources.pool} {}

void Operands::place_on_host(Side& side) const {
  if (!side.needs_copy) return;
  side.staged = std::make_unique<Staged>(Staged::on_host(side.buffer, Arrangement::packed, *resources_.pool));
}

IpcBuffer Operands::place_on_gpu(Side& side) {
  const Buffer& buffer = side.buffer;
  if (!buffer) return {};
  Device& device = *call_.device;
  // Kernels cannot load a number from an address that is not a multiple of its size.
  const auto arithmetic = request_.reduction != nullptr ? request_.reduction->arithmetic : std::nullopt;
  const std::size_t alignment = arithmetic ? scalar_bytes(arithmetic->scalar) : 1;
  const bool aligned = reinterpret_cast<std::uintptr_t>(buffer.first_byte()) % alignment == 0;
  if (!side.needs_copy && aligned && buffer.location.device == &device) {
    if (const auto shared = resources_.ipc->share(buffer.first_byte(), buffer.location)) {
      queued_ |= device.adopt(buffer.location.allocation);
      return *shared;
    }
  }
  Scratch scratch = resources_.pool->on_device(buffer.packed_bytes(), device);
  if (!scratch) throw Withdrawal{Shortage::device_memory, "the GPU has no room for a copy of a buffer"};
  const auto shared = resources_.ipc->share(scratch.data(), resources_.driver->locate(scratch.data()));
  if (!shared) resources_.ipc->withdraw("GPU memory cannot be exported to other processes");
  side.staged = std::make_unique<Staged>(buffer, std::move(scratch));
  return *shared;
}

Task Operands::prepare() {
  if (substrate_ == Substrate::gpu) {
    call_.device = device_of(request_);
    call_.ipc = resources_.ipc;
    exported_ = std::make_unique<Exported>(Exported{place_on_gpu(input_), place_on_gpu(output_)});
    call_.exported = exported_.get();
  } else {
    place_on_host(input_);
    place_on_host(output_);
  }
  call_.input = input_.data();
  call_.output = output_.data();
  if (input_.staged) co_await input_.staged->load();
  loaded_ = true;
  if (queued_) co_await finished(*call_.device);
}

Task Operands::deliver() const {
  if (output_.staged) co_await output_.staged->store();
}

Task Operands::restore() const {
  if (request_.in_place && loaded_ && input_.staged) co_await input_.staged->store();
}

}  // namespace trimtab
