#!/usr/bin/env bash
# shellcheck source=tests/scripts/harness.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/harness.sh"

mkdir runtime

# expect_violation FILE INCLUDE MESSAGE
expect_violation() {
  write "$1" '#pragma once' "#include $2"
  expect_status 1 "$root/scripts/check-includes.sh" .
  expect_output "^$1:2: .*$3"
  rm "$1"
}

test_AcceptsEveryPermittedDirection() {
  write runtime/core/a.hpp '#include <memory>' '#include <sys/stat.h>' '#include <unistd.h>' '#include <fmt/core.h>'
  write runtime/table/a.hpp '#include "core/a.hpp"' '#include <nlohmann/json.hpp>' '// #include <mpi.h>'
  write runtime/memory/cuda/a.hpp '#include <cuda.h>'
  write runtime/transport/nccl.cpp '#include <nccl.h>' '#include <mpi.h>' '#include "memory/cuda/a.hpp"'
  write runtime/p2p/a.hpp '#include "coll/a.hpp"'
  write runtime/coll/a.hpp '#include "rma/a.hpp"' '#include "p2p/a.hpp"'
  write bench/gpu/a.cu '#include <cuda_runtime.h>' '#include "api/a.hpp"'
  write tuner/a.hpp '#include "bench/results/a.hpp"' '#include "table/a.hpp"'
  write cli/a.cpp '#include "tuner/a.hpp"' '#include <CLI/CLI.hpp>'
  write tests/a.cpp '#include <cuda.h>' '#include "cli/a.hpp"'
  expect_status 0 "$root/scripts/check-includes.sh" .
}

test_CatchesIncludesAgainstTheDirection() {
  local parts=(runtime/{core,table,topology,memory,transport,datatype,coll,api,pmpi} bench tuner cli tests) i
  for ((i = 1; i < ${#parts[@]}; i++)); do
    expect_violation "${parts[i - 1]}/a.hpp" "\"${parts[i]#runtime/}/b.hpp\"" "may not include ${parts[i]}"
  done
  expect_violation runtime/p2p/a.hpp '<api/b.hpp>' 'may not include runtime/api'
  expect_violation examples/a.c '"core/b.hpp"' 'may not include runtime/core'
}

test_KeepsLibrariesOutOfCoreAndTable() {
  expect_violation runtime/core/a.cpp '<nlohmann/json.hpp>' 'only the standard library'
  expect_violation runtime/core/a.cpp '<hwloc.h>' 'only the standard library'
  expect_violation runtime/core/a.cpp '<mpi.h>' 'brings in MPI'
  expect_violation runtime/table/a.cpp '<mpi.h>' 'brings in MPI'
  expect_violation runtime/table/a.cpp '<cuda.h>' 'brings in CUDA'
}

test_ConfinesCudaHeadersEvenWhenIncludedIndirectly() {
  expect_violation runtime/memory/pool.cpp '<cuda_runtime.h>' 'brings in CUDA'
  expect_violation bench/coll/a.cpp '<nccl.h>' 'brings in CUDA'
  write runtime/memory/cuda/driver.hpp '#include <cuda.h>'
  write runtime/memory/cuda/device.hpp '#include "memory/cuda/driver.hpp"'
  expect_violation runtime/api/a.cpp '"memory/cuda/device.hpp"' 'brings in CUDA'
}

test_RefusesSpellingsThatWouldHideADirection() {
  expect_violation runtime/core/a.cpp '"../api/b.hpp"' 'write "core/error.hpp"'
  expect_violation runtime/core/a.cpp '"core/../api/b.hpp"' 'write "core/error.hpp"'
  expect_violation runtime/core/a.cpp '"runtime/api/b.hpp"' 'write "core/error.hpp"'
  expect_violation runtime/core/a.cpp '"b.hpp"' 'write "core/error.hpp"'
}

test_RefusesAFolderWithoutALevel() {
  write runtime/novel/a.hpp '#pragma once'
  expect_status 1 "$root/scripts/check-includes.sh" .
  expect_output '^runtime/novel/a.hpp: this folder has no level'
}

"test_$1"
