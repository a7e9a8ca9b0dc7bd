# Snakemake reads this on every run, also beneath another profile.
cores: all # unless --cores says otherwise
rerun-triggers: [mtime] # the digests in folder names decide what is stale, not Snakemake's own records
ignore-incomplete: true # a job's folder appears whole or not at all
nolock: true # a kernel lock takes its place, so a crash never calls for --unlock
keep-going: true # one failed run does not stop the others
scheduler: greedy
quiet: [host, reason]
