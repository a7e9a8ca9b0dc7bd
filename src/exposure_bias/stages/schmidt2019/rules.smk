# The target `figure4`.


use rule report_job as figure4 with:
    """Test NLL and KL against ERPO's alpha."""
    input:
        needs("figure4", train=rules.train.output, evaluate=rules.evaluate.output),
    output:
        "results/figure4.pdf",
        "results/figure4.csv",
    log:
        "logs/figure4.log",
