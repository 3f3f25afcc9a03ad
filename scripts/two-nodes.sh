#!/usr/bin/env bash
# Usage: scripts/two-nodes.sh [--rate RATE] MPIRUN_ARGUMENT..
#
# Runs one MPI job on two test nodes made of this machine: each has a network namespace and a host name, and their only
# link is to each other. Ranks go to the nodes in turn. RATE limits each direction, in tc's units, such as 1gbit.
# Exits with the job's status, or with 77 where namespaces cannot be made, which takes root and iproute2.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

rate=
case ${1:-} in
  -h | --help) usage && exit 0 ;;
  --rate)
    rate=${2:-}
    [[ $rate =~ ^[1-9][0-9]*[kmg]bit$ ]] || fail 2 "--rate is \"$rate\"; give one such as 100mbit or 1gbit"
    shift 2
    ;;
esac
(($# > 0)) || fail 2 "give mpirun's arguments, such as: -n 2 hostname"

PATH=$PATH:/usr/sbin:/sbin
is_root || fail 77 "skipped: network namespaces need root"
for tool in ip unshare ${rate:+tc}; do have "$tool" || fail 77 "skipped: there is no $tool"; done

scratch=$(mktemp -d)
# The addresses exist only within the namespaces, so only the names must be unique.
prefix=trimtab-$$-$RANDOM
subnet=10.0.0
nodes=()

clean_up() {
  local node
  disown -a # or bash would report the death of mpirun
  for node in "${nodes[@]}"; do
    ip netns pids "$node" | xargs -r kill -KILL 2>/dev/null || true
    ip netns delete "$node"
  done
  rm -rf "$scratch"
}
trap clean_up EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM

for number in 1 2; do
  ip netns add "$prefix-$number" || fail 77 "skipped: this machine refuses network namespaces"
  nodes+=("$prefix-$number")
done
ip -n "${nodes[0]}" link add wire type veth peer name wire netns "${nodes[1]}" || fail 77 "skipped: there is no veth"
for number in 1 2; do
  node=$prefix-$number
  ip -n "$node" address add "$subnet.$number/24" dev wire
  ip -n "$node" link set lo up
  ip -n "$node" link set wire up
  if [[ -n $rate ]]; then
    tc -n "$node" qdisc add dev wire root tbf rate "$rate" burst 256kb latency 50ms || fail 77 "skipped: there is no tbf"
  fi
done

# Stands in for ssh: takes an address and a command line.
cat >"$scratch/enter" <<END
#!/bin/sh
node=$prefix-\${1##*.}
shift
exec ip netns exec "\$node" unshare --uts sh -c "echo \$node >/proc/sys/kernel/hostname && \$*"
END
chmod +x "$scratch/enter"

allow_mpi_as_root
# Open MPI 4 reads the first of each pair, and 5 the second.
export OMPI_MCA_plm_rsh_agent=$scratch/enter PRTE_MCA_plm_ssh_agent=$scratch/enter
export OMPI_MCA_oob_tcp_if_include=wire PRTE_MCA_oob_tcp_if_include=wire
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader,tcp OMPI_MCA_btl_tcp_if_include=wire
export TMPDIR=$scratch

# In the background, since bash would hold a signal back until the job had ended.
# shellcheck disable=SC2016 # the inner shell expands these
ip netns exec "${nodes[0]}" unshare --uts sh -c 'echo "$0" >/proc/sys/kernel/hostname && exec "$@"' "${nodes[0]}" \
  mpirun --host "$subnet.1,$subnet.2" --map-by node:oversubscribe --bind-to none "$@" <&0 &
wait $!
