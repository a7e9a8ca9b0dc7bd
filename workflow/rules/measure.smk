# Measures of one run each. The code of each rule is the file of its name in src/exposure_bias/measures/.


rule evaluate:
    """The NLL of each split, and the KL term."""
    input:
        needs(run=rules.train.output, corpus=rules.vocabulary.output),
    output:
        "measures/evaluate-{run}-{digest}/result.json",
        "measures/evaluate-{run}-{digest}/test_nll.npy",
    log:
        "logs/measures/evaluate-{run}-{digest}.log",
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


rule marginal:
    """The importance-weighted NLL, and how much a latent row uses z."""
    input:
        needs(run=rules.train.output, corpus=rules.vocabulary.output),
    output:
        "measures/marginal-{run}-{digest}/result.json",
    log:
        "logs/measures/marginal-{run}-{digest}.log",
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


rule generate:
    """Sample at each temperature, and judge the text."""
    input:
        needs(run=rules.train.output, corpus=rules.vocabulary.output),
    output:
        "measures/generate-{run}-{digest}/result.json",
        "measures/generate-{run}-{digest}/samples.json",
    log:
        "logs/measures/generate-{run}-{digest}.log",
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


rule reference:
    """Judge real text in the same way."""
    input:
        needs(corpus=rules.vocabulary.output),
    output:
        "measures/reference-{digest}/result.json",
    log:
        "logs/measures/reference-{digest}.log",
    priority: priority
    resources:
        mem_mb=4000,
    conda:
        ENVIRONMENT
    message:
        "{rule}"
    shell:
        RUN


rule exposure:
    """The error against the oracle, after true prefixes and after the model's own."""
    input:
        needs(run=rules.train.output, oracle=rules.train.output),
    output:
        "measures/exposure-{run}-{digest}/result.json",
    log:
        "logs/measures/exposure-{run}-{digest}.log",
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


rule decode:
    """Test BLEU at each beam width."""
    input:
        needs(run=rules.train_system.output, pairs=rules.pairs.output),
    output:
        "measures/decode-{run}-{digest}/result.json",
    log:
        "logs/measures/decode-{run}-{digest}.log",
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
