#!/usr/bin/env bash
# shellcheck source=tests/scripts/harness.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/harness.sh"

compare=$root/scripts/compare-mpi.sh

test_TakesMediansAndTheBestRightPeer() {
  write times 9 1 2
  write b 'bcast blocking 8 16' 'bcast blocking 64 1 wrong' 'bcast copies 8 4'
  write c 'bcast blocking 8 20' 'bcast blocking 64 10' 'a stray line'
  # shellcheck disable=SC2016 # each launch expands it
  expect_status 0 "$compare" 'a=echo bcast blocking 8 $(head -n 1 times); echo bcast blocking 64 5; sed -i 1d times' \
    'b=cat b' 'c=cat c; false'
  expect_output '^bcast +blocking +8 +2.00 +16.00 +20.00 +8.00x +4.00 +0.50x$'
  expect_output '^bcast +blocking +64 +5.00 +wrong +10.00 +2.00x$'
  expect_output '^all +4.00x +2.00x +2$'
  expect_output 'c failed with status 1; its last row: c bcast blocking 64'
  expect_status 1 "$compare" -n 1 'b=cat b' 'c=cat c'
  expect_status 2 "$compare" 'b=cat b' 'cat c'
  expect_output 'NAME=COMMAND'
}

test_ThePlainProgramChecksEveryOperation() {
  local program=$TRIMTAB_BINARY_DIR/bin/plain-collectives
  allow_mpi_as_root
  allow_oversubscription
  expect_status 0 mpirun --bind-to none -n 3 "$program" --sizes 8,20K --cap 0.01 --fresh --skip scan:blocking
  [[ $(grep -cE '^\w+ (non)?blocking [0-9]+ [0-9.]+$' <<<"$output") == 64 ]] || fail 1 "not 64 right rows: $output"
  expect_output '^alltoall copies 20480 [0-9.]+$'
  expect_status 2 "$program" --ops bcats
  expect_output '"bcats" is none of: barrier bcast'
  expect_status 2 "$program" --sizes 6
  expect_output 'multiple of 4'
}

"test_$1"
