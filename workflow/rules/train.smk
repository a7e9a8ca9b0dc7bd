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
