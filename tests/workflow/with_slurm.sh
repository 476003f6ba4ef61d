#!/usr/bin/env bash
# Run a command beside a real one-node Slurm: with_slurm.sh COMMAND...
# Needs root, and Debian's slurm-wlm, munge and iproute2. The cluster has its own key, folder and
# network namespace, in which there is only loopback, so it can meet no other.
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
stop() {
    scancel --me 2>/dev/null || true
    kill "${daemons[@]}" 2>/dev/null || true
    wait
    rm -r "$state"
}
export SLURM_CONF=$state/slurm.conf
trap stop EXIT
chmod 755 "$state"
mkdir "$state"/{bin,spool,state}

host=$(hostname -s)
cat >"$SLURM_CONF" <<END
ClusterName=foldlex
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$state/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$state/state
SlurmdSpoolDir=$state/spool
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
MinJobAge=600
NodeName=$host NodeAddr=127.0.0.1 CPUs=8 RealMemory=32000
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
for daemon in slurmctld slurmd; do
    "$daemon" -D >>"$state/log" 2>&1 &
    daemons+=($!)
done
await is_idle

"$@"
