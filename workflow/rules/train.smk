# Training. An interrupted job resumes from its checkpoint, and a finished one is restored from its spare copy.


use rule model_job as train with:
    """Train one row with one seed."""
    input:
        needs(
            corpus=rules.vocabulary.output,
            vectors=rules.normalize.output,
            embeddings=rules.normalize.output,
            pretrained=rules.pretrained.output,
            teacher=["model.pt"],  # these two are other jobs of this rule
            start=["model.pt"],
        ),
    output:
        "runs/{run}-{digest}/model.pt",
        "runs/{run}-{digest}/training.json",
    log:
        "logs/runs/{run}-{digest}.log",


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
