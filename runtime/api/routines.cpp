#include "api/routines.hpp"

namespace trimtab {

Routine::Routine(const MpiCall& call, const Request& request, const Call& made, const MpiCall* as_passed)
    : call_{made},
      reduction_{request.reduction != nullptr ? *request.reduction : Reduction{}},
      input_{request.input},
      output_{request.output},
      reads_receive_{request.in_place || request.op == Operation::bcast},
      input_offset_{reads_receive_ && made.input != nullptr ? made.input - displace(call.receive, 0) : 0} {
  if (request.reduction != nullptr) call_.reduction = &reduction_;
  if (as_passed != nullptr) as_passed_ = *as_passed;
}

bool Routine::is_on_host(Driver& driver) noexcept {
  if (!driver.may_have_started()) return true;
  input_.base = displace(call_.input, 0);
  output_.base = call_.output;
  const auto is_pageable = [&](const Buffer& buffer) {
    return !buffer || locate(buffer, driver).kind == MemoryKind::host;
  };
  try {
    return is_pageable(input_) && is_pageable(output_);
  } catch (const std::exception&) {
    return false;
  }
}

void Routines::add(Operation op, const Key& key) {
  std::unique_ptr<Recent>& recent = by_operation_[static_cast<std::size_t>(op)];
  if (!recent) recent = std::make_unique<Recent>();
  recent->places[recent->added++ % recent->places.size()] = {key};
}

}  // namespace trimtab
