// The one list of algorithms. The runtime, the benchmark, the tuner, `explain` and the tests all enumerate it.
#pragma once

#include <string_view>

#include "coll/facts.hpp"
#include "coll/precondition.hpp"
#include "core/catalogue.hpp"

namespace trimtab {

Catalogue catalogue();

// Why `choice` cannot serve a call with these facts; empty when it can.
std::string_view obstacle(const Choice& choice, const Facts& facts);

// The preconditions of catalogue()[algorithm] in words.
std::string_view preconditions(std::size_t algorithm);
// By algorithm.
std::span<const Precondition> all_preconditions();

}  // namespace trimtab
