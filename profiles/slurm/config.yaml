# snakemake --profile profiles/slurm all
# Add your site's slurm_partition and slurm_account under default-resources if it needs them.
executor: slurm
jobs: 50
retries: 3 # a run that was pre-empted or ran out of time resumes from its checkpoint
latency-wait: 60

default-resources:
  mem_mb: 8000
  runtime: 120 # minutes

# Downloads and reports are local rules: they run where Snakemake does.
set-resources:
  train:
    gpu: 1
    runtime: 480
  measure:
    gpu: 1
  oracle_corpus:
    gpu: 1
