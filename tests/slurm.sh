#!/usr/bin/env bash
# Run the tiny preset through profiles/slurm on a real one-node Slurm with two stand-in GPUs. The first training
# job is cancelled halfway, and must be retried. With the profile slurm-shared there is one GPU, of two shards.
# With PROCESSES of 2, one run is trained by two. With MACHINES of 2 as well, each is on a Slurm node of its own.
#
#   sudo apt-get install slurm-wlm iproute2 && make setup && sudo tests/slurm.sh [TARGET [PROFILE [PROCESSES [MACHINES]]]]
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
mkdir "$work/state"
mknod "$work/gpu0" c 1 3
mknod "$work/gpu1" c 1 5
profile=${2:-slurm} processes=${3:-1} machines=${4:-1}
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
SlurmdSpoolDir=$work/spool-%n
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd-%n.pid
SlurmctldLogFile=$work/slurmctld.log
SlurmdLogFile=$work/slurmd-%n.log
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
NodeName=node[1-$machines] NodeHostname=localhost NodeAddr=127.0.0.1 Port=[17001-1700$machines] CPUs=2 RealMemory=64000 Gres=$gres
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
CONF
slurmctld
for node in $(seq "$machines"); do slurmd -N "node$node"; done
for _ in $(seq 60); do [ "$(sinfo --noheader --format=%t)" = idle ] && break; sleep 1; done
[ "$(sinfo --noheader --format=%t)" = idle ] || { cat "$work"/slurm*.log; exit 1; }

exposure-bias init "$work/project" --preset tiny
cd "$work/project"
sed -i 's/checkpoint_seconds: 120/checkpoint_seconds: 0.01/; s/device: auto/device: cpu/' params.yaml
if [ "$processes" != 1 ]; then
  python - "$processes" "$machines" <<'PYTHON'
import sys, yaml
processes, machines = map(int, sys.argv[1:])
study, profile = (yaml.safe_load(open(name)) for name in ("params.yaml", "profiles/slurm/config.yaml"))
study["training"] |= {"processes": processes, "accumulate": processes}
kept = {name: study[name] for name in ("format", "corpus", "vectors", "model", "training")}
yaml.safe_dump(kept | {"seeds": [1], "rows": {"lm": {"method": "likelihood"}}}, open("params.yaml", "w"))
several = {"nodes": machines, "tasks": machines, "mpi": "srun", "tasks_per_gpu": 0} if machines > 1 else {}
profile["set-resources"]["train"] |= {"gpu": processes, **several}
yaml.safe_dump(profile, open("profiles/slurm/config.yaml", "w"))
PYTHON
fi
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
grep -rq 'resuming from step' logs
if [ "$processes" = 1 ]; then
  test -e "$work/two-at-once"
  grep -q '"visible_gpus": "[01]"' runs/*/job.json
else
  grep -q "\"processes\": $processes" runs/*/job.json
  grep -q "JobState=COMPLETED.* NodeCnt=$machines " "$work/jobs.txt"
fi
echo "Passed: $(grep -c JobState=COMPLETED "$work/jobs.txt") Slurm jobs completed in $work, and a cancelled run resumed."
