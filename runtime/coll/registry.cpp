#include "coll/registry.hpp"

#include "coll/entry.hpp"
#include "coll/registration.hpp"

namespace trimtab {
namespace {

std::string_view within_the_call(const Facts& facts) {
  if (facts.is_phase) return "Open MPI has no communicator for a phase";
  return unless(facts.blocking, "Open MPI's collective can only be started within the program's call");
}

constexpr Precondition open_mpi_is_right{
    "not a reduction that Open MPI gets wrong", [](const Parameters&, const Facts& facts) {
      return facts.native_is_exact ? within_the_call(facts) : "Open MPI is known to get this reduction wrong";
    }};

constexpr Precondition open_mpi_is_wrong{
    "a reduction that Open MPI gets wrong", [](const Parameters&, const Facts& facts) {
      return facts.native_is_exact ? "Open MPI gets this reduction right by itself" : within_the_call(facts);
    }};

void add_native_algorithms(Registry& all) {
  for (const Operation op : collectives) {
    all.add({op}, {"native", "Open MPI's own collective", open_mpi_is_right}, {Substrate::native});
    if (!reduces(op)) continue;
    all.add({op}, {"native_exact", "Open MPI's collective with trimtab's reduction loop", open_mpi_is_wrong},
            {Substrate::native_exact});
  }
}

Registry make_registry() {
  Registry all;
  add_node_algorithms(all);
  add_flat_algorithms(all);
  add_nccl_algorithms(all);
  add_hierarchical_algorithms(all);
  add_offload_algorithms(all);
  add_native_algorithms(all);
  add_protocols(all);
  add_one_sided_protocols(all);
  add_stream_mechanisms(all);
  return all;
}

// Never destroyed, because MPI may be called from exit handlers.
const Registry& registry() {
  static const Registry& all = *new Registry{make_registry()};
  return all;
}

}  // namespace

Catalogue catalogue() { return registry().infos; }

const Entry& entry(std::size_t algorithm) { return registry().entries[algorithm]; }

std::string_view obstacle(const Choice& choice, const Facts& facts) {
  return registry().preconditions[choice.algorithm].obstacle(choice.parameters, facts);
}

std::span<const Precondition> all_preconditions() { return registry().preconditions; }

std::string_view preconditions(std::size_t algorithm) { return registry().preconditions.at(algorithm).text; }

}  // namespace trimtab
