# The measures that several questions share.


use rule model_job as evaluate with:
    """The NLL of each split, and the KL term."""
    input:
        needs(run=rules.train.output, corpus=rules.vocabulary.output),
    output:
        "measures/evaluate-{run}-{digest}/result.json",
        "measures/evaluate-{run}-{digest}/test_nll.npy",
    log:
        "logs/measures/evaluate-{run}-{digest}.log",


use rule model_job as marginal with:
    """The importance-weighted NLL, and how much a latent row uses z."""
    input:
        needs(run=rules.train.output, corpus=rules.vocabulary.output),
    output:
        "measures/marginal-{run}-{digest}/result.json",
        "measures/marginal-{run}-{digest}/test_nll.npy",
    log:
        "logs/measures/marginal-{run}-{digest}.log",


use rule model_job as own with:
    """Apply one of `evaluation.measures` to the text that another job generated."""
    input:
        needs(samples=["samples.json"], corpus=rules.vocabulary.output),
    output:
        "measures/own-{run}-{digest}/result.json",
    log:
        "logs/measures/own-{run}-{digest}.log",


use rule data_job as groups with:
    """Which test items are not independent of each other."""
    input:
        needs(corpus=rules.vocabulary.output),
    output:
        "measures/groups-{digest}/result.json",
    log:
        "logs/measures/groups-{digest}.log",
