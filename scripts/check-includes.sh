#!/usr/bin/env bash
# Usage: scripts/check-includes.sh [TREE]
#
# Checks that includes point one way, and that MPI and CUDA headers stay where they belong.
# docs/development.md lists the rules. Exit status: 0 clean, 1 violations, 2 bad usage.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

case ${1:-} in -h | --help) usage && exit 0 ;; esac
tree=${1:-$root}
[[ -d $tree/runtime ]] || fail 2 "$tree: no runtime/ folder; give the top of a source tree"
cd "$tree"

mapfile -t files < <(find . -regextype posix-extended -type f \
  -regex '\./(runtime|bench|tuner|cli|examples)/.*\.(c|h|cpp|hpp|cu|cuh)' -printf '%P\n' | sort)
awk -f "$root/scripts/check-includes.awk" "${files[@]}" </dev/null
