# The target `tune`.


use rule report_job as tune with:
    """A grid of settings, judged on validation."""
    input:
        needs("tune", train=rules.train.output),
    output:
        "results/tune.md",
        "results/tune.csv",
    log:
        "logs/tune.log",
