#!/usr/bin/env bash
# Usage: scripts/compare-mpi.sh [-n LAUNCHES] [--timeout SECONDS] [--rows FILE] NAME=COMMAND NAME=COMMAND..
#
# Runs commands that launch plain-collectives or plain-messages, in turns, LAUNCHES (3) times each. Prints each cell's
# median microseconds, how many times faster the first is than the best of the others, and the geometric means of those
# gains. Where the program timed bare copies, it adds their time, and the first's time as a multiple of it.
# A launch that fails or outlasts SECONDS (300) keeps the rows that it printed. FILE receives every row as it comes.
#
# Exit status: 0, or 1 if the first command failed, gave a wrong result or lacks a cell; 2 bad usage.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

launches=3 seconds=300 rows='' names=() commands=()
while (($# > 0)); do
  case $1 in
    -h | --help) usage && exit 0 ;;
    -n | --timeout)
      [[ ${2:-} =~ ^[1-9][0-9]*$ ]] || fail 2 "$1 is \"${2:-}\"; give a number from 1 up"
      if [[ $1 == -n ]]; then launches=$2; else seconds=$2; fi
      shift
      ;;
    --rows)
      rows=${2:-}
      [[ -n $rows ]] || fail 2 "--rows needs a file"
      shift
      ;;
    *)
      [[ $1 =~ ^([[:alnum:]][[:alnum:]_.+-]*)=(.+)$ ]] || fail 2 "\"$1\" is neither an option nor NAME=COMMAND"
      [[ " ${names[*]} " != *" ${BASH_REMATCH[1]} "* ]] || fail 2 "two commands are named ${BASH_REMATCH[1]}"
      names+=("${BASH_REMATCH[1]}") commands+=("${BASH_REMATCH[2]}")
      ;;
  esac
  shift
done
((${#names[@]} > 1)) || fail 2 "give two or more NAME=COMMAND; see --help"

if [[ -z $rows ]]; then
  rows=$(mktemp)
  trap 'rm -f "$rows"' EXIT
fi
: >"$rows" || fail 2 "cannot write $rows"
allow_mpi_as_root

status=0
for ((launch = 0; launch < launches; launch++)); do
  for ((turn = 0; turn < ${#names[@]}; turn++)); do
    side=$(((launch + turn) % ${#names[@]}))
    timeout --kill-after 5 "$seconds" bash -c "${commands[side]}" </dev/null |
      sed -u "s/^/${names[side]} /" >>"$rows" && continue
    note "${names[side]} failed with status $?; its last row: $(grep -E "^${names[side]} \w+ \w+ [0-9]+ " "$rows" | tail -n 1)"
    if ((side == 0)); then status=1; fi
  done
done
awk -v names="${names[*]}" -f "$root/scripts/compare-mpi.awk" <"$rows" || status=1
exit "$status"
