# The target `generation`.


use rule model_job as generate with:
    """Sample at each temperature, and judge the text."""
    input:
        needs(run=rules.train.output, corpus=rules.vocabulary.output),
    output:
        "measures/generate-{run}-{digest}/result.json",
        "measures/generate-{run}-{digest}/samples.json",
    log:
        "logs/measures/generate-{run}-{digest}.log",


use rule data_job as reference with:
    """Judge real text in the same way."""
    input:
        needs(corpus=rules.vocabulary.output),
    output:
        "measures/reference-{digest}/result.json",
        "measures/reference-{digest}/samples.json",
    log:
        "logs/measures/reference-{digest}.log",


use rule report_job as generation with:
    """Quality against coverage of generated text."""
    input:
        needs(
            "generation",
            train=rules.train.output,
            generate=rules.generate.output,
            reference=rules.reference.output,
            own=rules.own.output,
        ),
    output:
        "results/generation.md",
        "results/generation.csv",
        "results/generation.pdf",
        "results/samples.csv",
    log:
        "logs/generation.log",
