# snakemake --profile profiles/slurm-shared all
# This is profiles/slurm for a cluster that divides its GPUs into shards. Each job asks for one shard, so several
# jobs share a GPU. `sinfo --format=%G` shows whether your cluster has shards.
executor: slurm
jobs: 50
retries: 3 # a run that was pre-empted or ran out of time resumes from its checkpoint
latency-wait: 60

default-resources:
  runtime: 120 # minutes

set-resources:
  train:
    gres: "'shard:1'"
    runtime: 480
  oracle_corpus: &one_gpu
    gres: "'shard:1'"
  evaluate: *one_gpu
  marginal: *one_gpu
  generate: *one_gpu
  exposure: *one_gpu
  decode: *one_gpu
  prompts: *one_gpu
  continued: *one_gpu
  own: *one_gpu
