#!/usr/bin/env bash
# The Jacobi example and the plain programs, which check their own answers, on the simulated GPU and on the real one.
# shellcheck source=tests/scripts/harness.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../scripts/harness.sh"

allow_mpi_as_root
allow_oversubscription
build=$TRIMTAB_BINARY_DIR
[[ -x $build/examples/jacobi ]] || skip "no CUDA Toolkit"

# RANKS PROGRAM ARGUMENT..
simulated() {
  mpirun --bind-to none --mca mpi_yield_when_idle 1 -n "$1" "$build/tests/gpu_calls/simulated-${2##*/}" "${@:3}"
}
real() { "$build/bin/trimtab" run -n "$1" -- "$build/$2" "${@:3}"; }

# expect_rows COUNT PATTERN
expect_rows() { [[ $(grep -cE -- "$2" <<<"$output") == "$1" ]] || fail 1 "expected $1 of /$2/ in:"$'\n'"$output"; }

# check_jacobi simulated|real RANKS CELLS ITERATIONS
check_jacobi() {
  expect_status 0 "$1" "$2" examples/jacobi --cells "$3" --iterations "$4"
  expect_rows 4 " right +$(awk '$2 == "staged" { print $6 }' <<<"$output") "
}

check_plain_programs() {
  expect_status 0 "$1" 2 bin/plain-messages --sizes 20K
  expect_rows 3 '^latency (copies|blocking|rewritten) 20480 [0-9.]+$'
  expect_rows 2 '^column (blocking|rewritten) 32768 [0-9.]+$'
  expect_status 0 "$1" 3 bin/plain-one-sided --sizes 20K --repeats 50
  expect_rows 3 '^put (copies|flushed|multiple) 20480 [0-9.]+$'
  expect_output '^fetch_and_op lost 150 0.00$'
  expect_status 0 "$1" 3 bin/plain-streams --sizes 2K --repeats 20
  expect_rows 4 '^\w+ enqueue 2048 [0-9.]+$'
  expect_rows 6 '^(message|allreduce) (blocking|stream|graph) 2048 [0-9.]+$'
  expect_rows 5 '^replay \w+ 20 -?[0-9.]+$'
}

# 8 ranks are the fewest that exchange along every axis.
test_JacobiGivesTheSerialAnswerInEveryForm() {
  check_jacobi simulated 8 12 5
  check_jacobi simulated 1 3 51
}

test_ThePlainProgramsCheckAndTimeEveryCall() {
  check_plain_programs simulated
}

test_RefuseBadUsage() {
  expect_status 2 "$build/examples/jacobi" --cells 0
  expect_output 'staged device stream graph'
  expect_status 2 "$build/bin/plain-streams" replays
  expect_output '"replays" is none of: enqueue latency replay'
  expect_status 2 "$build/bin/plain-one-sided" --repeats 1e4
  expect_output 'needs a number from 10'
}

# [--cuda]
check_overhead() {
  TRIMTAB_STATS=1 expect_status 0 mpirun -n 1 "$build/bin/overhead" --benchmark_{min_time=0.001,color=false} "$@"
  expect_rows 15 '^(look_up/\w+|\w+/(open_mpi|native|asserted)) +[0-9.]+ ns '
  expect_rows 3 '^trimtab: (allreduce|bcast|gatherv) +native +host '
}

test_OverheadTimesEveryWayAndNeedsAGpuToStartCuda() {
  check_overhead
  TRIMTAB_STATS=1 expect_status 0 mpirun -n 1 "$build/bin/overhead" --benchmark_{min_time=0.001,filter=open_mpi}
  expect_rows 5 '/open_mpi .* ns '
  expect_no_output '^trimtab: .* native '
  CUDA_VISIBLE_DEVICES='' expect_status 1 "$build/bin/overhead" --cuda
  expect_output '^overhead: --cuda: CUDA: '
  expect_status 2 "$build/bin/overhead" --cuda=yes
}

test_RunOnARealGpu() {
  [[ -w /dev/nvidiactl ]] || skip "no GPU"
  check_jacobi real 8 33 7
  check_jacobi real 3 64 101
  check_plain_programs real
  check_overhead --cuda
}

# The benchmark checks every candidate's data, and exits with 1 if one is wrong, crashes or hangs.
test_TheBenchmarkRunsOnARealGpu() {
  [[ -w /dev/nvidiactl ]] || skip "no GPU"
  local brief=(-n 2 --sizes '1001,300K' --time 1ms)
  expect_status 0 "$build/bin/trimtab" bench p2p "${brief[@]}" --memory host,managed,device \
    --ops put_latency,get_latency,accumulate_latency,enqueue_p2p_latency
  expect_output 'default \(ipc'
  expect_status 0 "$build/bin/trimtab" bench coll "${brief[@]}" --memory device --ops enqueue_coll
  expect_output 'default \(ipc'
}

"test_$1"
