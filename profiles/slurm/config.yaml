# snakemake --profile profiles/slurm all
# Add your site's slurm_partition and slurm_account under default-resources if it needs them.
executor: slurm
jobs: 50
retries: 3 # a run that was pre-empted or ran out of time resumes from its checkpoint
latency-wait: 60

default-resources:
  runtime: 120 # minutes

# Each rule declares its own memory. Downloads and reports are local rules: they run where Snakemake does.
# Here `train` stands for every rule that trains, and `measure` for every rule of measure.smk.
set-resources:
  train:
    gpu: 1
    runtime: 480
  measure:
    gpu: 1
  oracle_corpus:
    gpu: 1
