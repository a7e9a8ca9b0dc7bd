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
        "measures/marginal-{run}-{digest}/test_nll.npy",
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
        "measures/reference-{digest}/samples.json",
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


rule prompts:
    """Choose prompts from the test text, with their real continuations and the oracle's own."""
    input:
        needs(run=rules.train.output, corpus=rules.vocabulary.output),
    output:
        "measures/prompts-{run}-{digest}/result.json",
    log:
        "logs/measures/prompts-{run}-{digest}.log",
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


rule continued:
    """Continue the prompts under each decoder, and measure the text against the oracle."""
    input:
        needs(run=rules.train.output, oracle=rules.train.output, prompts=rules.prompts.output),
    output:
        "measures/continued-{run}-{digest}/result.json",
        "measures/continued-{run}-{digest}/samples.json",
    log:
        "logs/measures/continued-{run}-{digest}.log",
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


rule own:
    """Apply a measure of the user's to the text of `generate`, `reference` or `continued`."""
    input:
        needs(samples=["samples.json"]),
    output:
        "measures/own-{run}-{digest}/result.json",
    log:
        "logs/measures/own-{run}-{digest}.log",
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
