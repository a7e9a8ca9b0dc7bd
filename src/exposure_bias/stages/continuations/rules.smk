# The target `continuations`.


use rule model_job as prompts with:
    """Choose prompts from the test text, with their real continuations and the oracle's own."""
    input:
        needs(run=rules.train.output, corpus=rules.vocabulary.output),
    output:
        "measures/prompts-{run}-{digest}/result.json",
    log:
        "logs/measures/prompts-{run}-{digest}.log",


use rule model_job as continued with:
    """Continue the prompts under each decoder, and measure the text against the oracle."""
    input:
        needs(run=rules.train.output, oracle=rules.train.output, prompts=rules.prompts.output),
    output:
        "measures/continued-{run}-{digest}/result.json",
        "measures/continued-{run}-{digest}/samples.json",
    log:
        "logs/measures/continued-{run}-{digest}.log",


use rule report_job as continuations with:
    """Exposure bias in continuations of real prompts, under each decoder."""
    input:
        needs(
            "continuations",
            train=rules.train.output,
            prompts=rules.prompts.output,
            continued=rules.continued.output,
            own=rules.own.output,
        ),
    output:
        "results/continuations.md",
        "results/continuations.csv",
        "results/continuations.pdf",
        "results/continuations_positions.csv",
        "results/continuations_samples.csv",
    log:
        "logs/continuations.log",
