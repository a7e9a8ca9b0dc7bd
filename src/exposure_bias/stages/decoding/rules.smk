# The target `table2`.


use rule model_job as decode with:
    """The outputs for each test set and beam, with their BLEU and chrF."""
    input:
        needs(run=rules.train.output, corpus=rules.vocabulary.output),
    output:
        "measures/decode-{run}-{digest}/result.json",
        "measures/decode-{run}-{digest}/samples.json",
    log:
        "logs/measures/decode-{run}-{digest}.log",


use rule report_job as table2 with:
    """BLEU, chrF and length for each test set and beam, of every row that decodes an input."""
    input:
        needs(
            "table2",
            corpus=rules.vocabulary.output,
            train=rules.train.output,
            decode=rules.decode.output,
            own=rules.own.output,
            groups=rules.groups.output,
        ),
    output:
        "results/table2.md",
        "results/table2.csv",
        "results/table2.pdf",
    log:
        "logs/table2.log",
