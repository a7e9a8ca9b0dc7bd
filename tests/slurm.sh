#!/usr/bin/env bash
# Run the tiny preset through profiles/slurm on a real one-node Slurm with two stand-in GPUs. The first training
# job is cancelled halfway, and must be retried. With the profile slurm-shared there is one GPU, of two shards.
#
#   sudo apt-get install slurm-wlm iproute2 && make setup && sudo tests/slurm.sh [TARGET [PROFILE]]
#
# Slurm lives in private network, mount, host name and process namespaces. It sees only loopback, leaves
# /etc/slurm as it was, and ends with this script.
set -euo pipefail

if [ "$$" != 1 ]; then
  exec unshare --net --mount --uts --pid --fork --kill-child --mount-proc "$0" "$@"
fi

root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
export PATH="$root/.venv/bin:$PATH" USER=root
ip link set lo up
ip address add 127.0.0.2/8 dev lo # with 127.0.0.1 alone, glibc resolves no address for Slurm
hostname localhost
mount -t tmpfs none /etc/slurm
mkdir "$work/state" "$work/spool"
mknod "$work/gpu0" c 1 3
mknod "$work/gpu1" c 1 5
profile=${2:-slurm}
if [ "$profile" = slurm-shared ]; then
  gres=gpu:1,shard:2
  printf 'Name=gpu File=%s\nName=shard Count=2\n' "$work/gpu0" > /etc/slurm/gres.conf
else
  gres=gpu:2
  echo "Name=gpu File=$work/gpu[0-1]" > /etc/slurm/gres.conf
fi

cat > /etc/slurm/slurm.conf <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
SlurmctldLogFile=$work/slurmctld.log
SlurmdLogFile=$work/slurmd.log
JobCompType=jobcomp/filetxt
JobCompLoc=$work/jobs.txt
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
GresTypes=gpu,shard
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000 Gres=$gres
PartitionName=main Nodes=localhost Default=YES MaxTime=INFINITE State=UP
CONF
slurmctld
slurmd
for _ in $(seq 60); do [ "$(sinfo --noheader --format=%t)" = idle ] && break; sleep 1; done
[ "$(sinfo --noheader --format=%t)" = idle ] || { cat "$work"/slurm*.log; exit 1; }

exposure-bias init "$work/project" --preset tiny
cd "$work/project"
sed -i 's/checkpoint_seconds: 120/checkpoint_seconds: 0.01/; s/device: auto/device: cpu/' params.yaml
(
  until compgen -G 'runs/*.partial/resume.pt' > /dev/null; do sleep 0.05; done
  scancel --signal=KILL --full --state=RUNNING --user=root
) &
(
  until [ "$(squeue --noheader --states=RUNNING | wc -l)" = 2 ]; do sleep 0.2; done
  touch "$work/two-at-once"
) &
snakemake --profile "profiles/$profile" --slurm-status-command squeue --slurm-init-seconds-before-status-checks 2 \
  --seconds-between-status-checks 2 "${1:-all}"

test -s results/table1.md
test -e "$work/two-at-once"
grep -rq 'resuming from step' logs
grep -q '"visible_gpus": "[01]"' runs/*/job.json
echo "Passed: $(grep -c JobState=COMPLETED "$work/jobs.txt") Slurm jobs completed in $work, and a cancelled run resumed."
