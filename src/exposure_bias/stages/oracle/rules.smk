# The target `oracle`.


use rule model_job as oracle_corpus with:
    """Sample a corpus from a trained row. The rule `train` takes it in place of the real one."""
    input:
        needs(run=rules.train.output, corpus=rules.vocabulary.output),
    output:
        "data/oracle-{digest}/train.npy",
        "data/oracle-{digest}/valid.npy",
        "data/oracle-{digest}/test.npy",
        "data/oracle-{digest}/vocabulary.txt",
        "data/oracle-{digest}/text.json",
        "data/oracle-{digest}/corpus.json",
    log:
        "logs/data/oracle-{digest}.log",


use rule model_job as exposure with:
    """The error against the oracle, after true prefixes and after the model's own."""
    input:
        needs(run=rules.train.output, oracle=rules.train.output),
    output:
        "measures/exposure-{run}-{digest}/result.json",
    log:
        "logs/measures/exposure-{run}-{digest}.log",


use rule report_job as oracle with:
    """Exposure bias against a known oracle."""
    input:
        needs("oracle", train=rules.train.output, exposure=rules.exposure.output),
    output:
        "results/oracle.md",
        "results/oracle.csv",
        "results/oracle.pdf",
        "results/oracle_positions.csv",
        "results/oracle_recovery.csv",
    log:
        "logs/oracle.log",
