// The symbols that a build with CUDA 11 looks up. This toolkit's header is made to look like that one's, in which the
// plain names of the streams' memory operations are functions of their own, beside the second versions.
#include <cuda.h>

#undef CUDA_VERSION
#define CUDA_VERSION 11070
#undef cuStreamWaitValue32
#undef cuStreamWriteValue64
// NOLINTBEGIN(readability-identifier-naming,readability-redundant-declaration)
extern "C" decltype(cuStreamWaitValue32_v2) cuStreamWaitValue32;
extern "C" decltype(cuStreamWriteValue64_v2) cuStreamWriteValue64;
// NOLINTEND(readability-identifier-naming,readability-redundant-declaration)

#include <gtest/gtest.h>

#include <set>
#include <string_view>

#include "memory/cuda/stream_context.hpp"

namespace trimtab {
namespace {

TEST(Cuda11, StreamsWaitAndWriteByTheVersionsThatTheDriverHasOn) {
#define TRIMTAB_QUOTE(symbol) #symbol
#define TRIMTAB_NAME(function) TRIMTAB_QUOTE(function),
  const std::set<std::string_view> symbols{TRIMTAB_CUDA_FUNCTIONS(TRIMTAB_NAME)
                                               TRIMTAB_CUDA_STREAM_FUNCTIONS(TRIMTAB_NAME)};
#undef TRIMTAB_NAME
#undef TRIMTAB_QUOTE
  EXPECT_TRUE(symbols.contains("cuStreamWaitValue32_v2"));
  EXPECT_TRUE(symbols.contains("cuStreamWriteValue64_v2"));
}

}  // namespace
}  // namespace trimtab
