#pragma once

#include <optional>

#include "bench/harness/testbed.hpp"

namespace trimtab {

// Collectives on MPI_COMM_WORLD. Candidates start through Runtime::run, as an application's calls do.
class CollectiveTestbed final : public Testbed {
 public:
  using Testbed::Testbed;

 private:
  bool enter() override;
  void check(Subject& subject) override;
  void rewrite() override { buffers_->rewrite(); }
  Batch time(Subject& subject, std::size_t calls, const std::function<void()>& before_call) override;
  std::optional<Outcome> call(const Plan* plan, int root);

  Buffers* buffers_ = nullptr;
  std::optional<Trial> prepared_;  // in the buffers and still unused
};

}  // namespace trimtab
