# The target `tune`.


use rule report_job as tune with:
    """Trials of settings, judged on validation."""
    input:
        needs("tune", train=rules.train.output),
    output:
        "results/tune.md",
        "results/tune.csv",
        "results/tune.pdf",
    log:
        "logs/tune.log",
