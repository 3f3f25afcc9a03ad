#!/usr/bin/env bash
# Usage: scripts/test-long.sh [-j JOBS] [--real] [PART..]
#
# Runs what takes too long for CI, on the build that scripts/test.sh has made. The parts, by default all:
#   host        1,080,000 random steps on host memory, with about as many collectives, under LeakSanitizer
#   gpu         100,000 on the simulated GPU, and as many on the real one if there is one
#   faults      a refusal at each place that asks for a resource, and 60 kills; not under MPS, whose other
#               clients fail when one is killed
#   huge        every algorithm on more than 2 GiB; needs 20 GiB of memory for each job
#   kernels     the kernels' tests under compute-sanitizer, if there is a GPU
#   sanitizers  the suite under AddressSanitizer and UBSan, and ranks as threads under ThreadSanitizer, in builds of their own
#
#   -j JOBS     shares each of the first four out among so many processes (1), each of which starts up to 5 ranks
#   --real      leaves out the simulated GPU, and the kills
# Exit status: 0, 1 if a part fails, 2 for bad usage.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

# scenarios FILTER [REPEATS]. Each repeat takes the next seed.
scenarios() {
  local job process processes=() status=0 first_seed=$((RANDOM + 1)) repeats=$(((${2:-1} + jobs - 1) / jobs))
  for ((job = 0; job < jobs; job++)); do
    LONG_TESTS=$((job + 1))/$jobs "$root/build/tests/messages/message_tests" --gtest_brief=1 --gtest_shuffle \
      --gtest_random_seed=$((first_seed + job * repeats)) --gtest_repeat=$repeats --gtest_filter="$1$left_out" &
    processes+=($!)
  done
  for process in "${processes[@]}"; do wait "$process" || status=1; done
  return $status
}

# A repeat is two jobs of 2,000 steps.
part_host() { scenarios 'StressOnHost.RandomPrograms*' 270; }
part_gpu() { scenarios 'StressOnGpu.*' 25; }
part_faults() {
  scenarios 'Refusals.*' || return
  [[ -n $left_out ]] || LONG_TESTS=1 ctest --test-dir "$root/build" --output-on-failure -R 'Hardships.*Killed'
}
part_huge() { scenarios 'PastTwoGibibytes.*'; }

part_kernels() {
  if ! have compute-sanitizer || [[ ! -e /dev/nvidiactl ]]; then echo "skipped: no GPU or no compute-sanitizer" && return; fi
  local checked=(compute-sanitizer --error-exitcode 1 --report-api-errors no)
  mpirun -n 1 "${checked[@]}" "$root/build/tests/mpi/mpi_tests" --gtest_brief=1 \
    --gtest_filter='DeviceContract*:DeviceCodec*:GpuDatatypes*:-*PastTwoGibibytes*' || return
  # The kernels of streams.
  mpirun -n 1 "${checked[@]}" --target-processes all env LD_PRELOAD="$root/build/lib/libtrimtab.so" \
    "$root/build/tests/streams/cuda_stream_scenarios" enqueued_collectives rings sizes=700 assert=1
}

part_sanitizers() (
  cd "$root" || exit
  for preset in sanitizers races; do
    cmake --preset $preset && cmake --build --preset $preset -j "$(nproc)" && ctest --preset $preset -j "$(nproc)" || exit
  done
)

jobs=1 left_out='' parts=()
while (($# > 0)); do
  case $1 in
    -h | --help) usage && exit 0 ;;
    -j)
      [[ ${2:-} =~ ^[1-9][0-9]?$ ]] || fail 2 "-j is \"${2:-}\"; give a number from 1 to 99"
      jobs=$2
      shift
      ;;
    --real) left_out=':-*/simulated' ;;
    *)
      declare -F "part_$1" >/dev/null || fail 2 "\"$1\" is no part; see --help"
      parts+=("$1")
      ;;
  esac
  shift
done
((${#parts[@]} > 0)) || parts=(host gpu faults huge kernels sanitizers)
[[ -x $root/build/tests/messages/message_tests ]] || fail 2 "the tests are not built; run scripts/test.sh first"
allow_mpi_as_root
allow_oversubscription
export TRIMTAB_TABLE=builtin OMPI_MCA_btl_tcp_if_include=lo
((jobs == 1)) || export OMPI_MCA_hwloc_base_binding_policy=none # or all would take the first cores
for part in "${parts[@]}"; do
  say "$part"
  "part_$part" || fail 1 "$part failed"
done
