#!/usr/bin/env bash
# Run a command beside a real Slurm of three nodes, all on this machine: with_slurm.sh COMMAND...
# Needs root, and Debian's slurm-wlm, munge and iproute2. The cluster has its own key, folder and
# network namespace, in which there is only loopback, so it can meet no other.
# Writing to the pipe $NODE_SWITCHES/NAME ends every process of that node at once, like a power cut.
set -euo pipefail

if [ -z "${IN_SLURM_NAMESPACE:-}" ]; then
    IN_SLURM_NAMESPACE=1 exec unshare --net bash "$0" "$@"
fi
unset IN_SLURM_NAMESPACE
PATH=$PATH:/usr/sbin
ip link set lo up
ip address add 127.0.0.2/8 dev lo # Without a second address, getaddrinfo finds no IPv4.

state=$(mktemp -d /tmp/foldlex-slurm.XXXXXX)
daemons=()
nodes=(node1 node2 node3)
export NODE_SWITCHES=$state/switches
stop() {
    scancel --me 2>/dev/null || true
    kill "${daemons[@]}" 2>/dev/null || true
    for node in "${nodes[@]}"; do
        echo 1<>"$NODE_SWITCHES/$node" # Opened this way, it does not wait for a dead node.
    done
    wait
    rm -r "$state"
}
export SLURM_CONF=$state/slurm.conf
trap stop EXIT
chmod 755 "$state"
mkdir "$state"/{bin,spool,state,switches}

host=$(hostname -s)
cat >"$SLURM_CONF" <<END
ClusterName=foldlex
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$state/munge.sock,cred_expire=10
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$state/state
SlurmdSpoolDir=$state/spool/%n
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory,CR_LLN
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
SlurmdTimeout=30
MinJobAge=900
NodeName=node[1-3] NodeHostname=$host NodeAddr=127.0.0.1 Port=[6821-6823] CPUs=2 RealMemory=32000
PartitionName=main Nodes=ALL Default=YES State=UP
END

# Snakemake's plugin calls srun without SLURM_CONF.
printf '#!/bin/sh\nSLURM_CONF=%q exec %q "$@"\n' "$SLURM_CONF" "$(command -v srun)" >"$state/bin/srun"
chmod +x "$state/bin/srun"
PATH=$state/bin:$PATH

await() {
    for _ in $(seq 150); do
        "$@" 2>/dev/null && return
        sleep 0.2
    done
    cat "$state/log" >&2
    exit 1
}
is_idle() { [ "$(sinfo --noheader --format %T)" = idle ]; }

mungekey --create --keyfile "$state/munge.key"
munged --foreground --key-file "$state/munge.key" --socket "$state/munge.sock" \
    --pid-file "$state/munged.pid" --seed-file "$state/munge.seed" >>"$state/log" 2>&1 &
daemons+=($!)
await test -S "$state/munge.sock"
slurmctld -D >>"$state/log" 2>&1 &
daemons+=($!)
for node in "${nodes[@]}"; do
    mkfifo "$NODE_SWITCHES/$node"
    # When the first process of a PID namespace ends, the kernel kills all the others in it.
    unshare --pid --fork --mount-proc \
        bash -c 'slurmd -D -N "$1" & read -r <>"$NODE_SWITCHES/$1"' bash "$node" >>"$state/log" 2>&1 &
done
await is_idle

"$@"
