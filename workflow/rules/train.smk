# Training. An interrupted job resumes from its checkpoint, and a finished one is restored from its spare copy.


rule train:
    """Train one row with one seed."""
    input:
        needs(
            corpus=rules.vocabulary.output,
            vectors=rules.normalize.output,
            embeddings=rules.normalize.output,
            pretrained=rules.pretrained.output,
            teacher=["model.pt"],  # of another job of this rule
        ),
    output:
        "runs/{run}-{digest}/model.pt",
        "runs/{run}-{digest}/training.json",
    log:
        "logs/runs/{run}-{digest}.log",
    wildcard_constraints:
        run=r"[^/]+-(det|latent)-seed\d+",
    priority: priority
    threads: THREADS
    resources:
        mem_mb=8000,
    conda:
        ENVIRONMENT
    params:
        title=title,
    message:
        "{rule}: {params.title}"
    shell:
        RUN


rule oracle_corpus:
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
    priority: priority
    threads: THREADS
    resources:
        mem_mb=8000,
    conda:
        ENVIRONMENT
    params:
        title=title,
    message:
        "{rule}: {params.title}"
    shell:
        RUN


rule pretrain:
    """Train the encoder-decoder of Table 2 by likelihood, once for each seed."""
    input:
        needs(pairs=rules.pairs.output),
    output:
        "runs/{run}-{digest}/model.pt",
        "runs/{run}-{digest}/training.json",
        "runs/{run}-{digest}/adagrad.pt",
    log:
        "logs/runs/{run}-{digest}.log",
    wildcard_constraints:
        run=r"(ordering|translation)-pretraining-seed\d+",
    priority: priority
    threads: THREADS
    resources:
        mem_mb=8000,
    conda:
        ENVIRONMENT
    params:
        title=title,
    message:
        "{rule}: {params.title}"
    shell:
        RUN


rule train_system:
    """Go on from there with likelihood, BSO or ConBSO."""
    input:
        needs(pairs=rules.pairs.output, pretrained=rules.pretrain.output),
    output:
        "runs/{run}-{digest}/model.pt",
        "runs/{run}-{digest}/training.json",
    log:
        "logs/runs/{run}-{digest}.log",
    wildcard_constraints:
        run=r"(ordering|translation)-(seq2seq|bso|conbso)-seed\d+",
    priority: priority
    threads: THREADS
    resources:
        mem_mb=8000,
    conda:
        ENVIRONMENT
    params:
        title=title,
    message:
        "{rule}: {params.title}"
    shell:
        RUN
