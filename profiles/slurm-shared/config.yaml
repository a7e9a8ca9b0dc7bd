# snakemake --profile profiles/slurm-shared all
# This is profiles/slurm for a cluster that divides its GPUs into shards. Each job asks for one shard, so several
# jobs share a GPU. `sinfo --format=%G` shows whether your cluster has shards.
executor: slurm
jobs: 50
retries: 3 # a run that was pre-empted or ran out of time resumes from its checkpoint
latency-wait: 60

default-resources:
  runtime: 120 # minutes

# Here `train` stands for every rule that trains, and `measure` for every rule of measure.smk.
set-resources:
  train:
    gres: "'shard:1'"
    runtime: 480
  measure:
    gres: "'shard:1'"
  oracle_corpus:
    gres: "'shard:1'"
