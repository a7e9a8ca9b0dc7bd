# snakemake --profile profiles/slurm all
# Add your site's slurm_partition and slurm_account under default-resources if it needs them.
executor: slurm
jobs: 50
retries: 3 # a run that was pre-empted or ran out of time resumes from its checkpoint
latency-wait: 60

default-resources:
  runtime: 120 # minutes

# Each rule declares its own memory. Downloads and reports are local rules: they run where Snakemake does.
set-resources:
  train:
    gpu: 1
    runtime: 480
  oracle_corpus: &one_gpu
    gpu: 1
  evaluate: *one_gpu
  marginal: *one_gpu
  generate: *one_gpu
  exposure: *one_gpu
  decode: *one_gpu
  prompts: *one_gpu
  continued: *one_gpu
  own: *one_gpu
