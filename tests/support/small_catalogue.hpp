#pragma once

#include <vector>

#include "core/catalogue.hpp"
#include "core/text.hpp"

namespace trimtab {

// For tests that should not change when an algorithm is added.
inline Catalogue small_catalogue() {
  static const std::vector<AlgorithmInfo> algorithms = [] {
    const ParameterInfo chunk{"chunk_bytes", &Parameters::chunk_bytes, 64 * kibibyte, kibibyte, 4 * mebibyte};
    const ParameterInfo radix{"radix", &Parameters::radix, 4, 2, 64};
    std::vector<AlgorithmInfo> list{{Operation::allreduce, "slices", "", {chunk}},
                                    {Operation::allreduce, "tree", "", {radix, chunk}},
                                    {Operation::bcast, "ring"}};
    for (const Operation op : all_operations) list.push_back({op, "native"});
    return list;
  }();
  return algorithms;
}

}  // namespace trimtab
