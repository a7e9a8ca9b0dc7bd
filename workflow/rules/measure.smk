# Measures of one run each. The code of each rule is the file of its name in src/exposure_bias/measures/.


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


use rule model_job as exposure with:
    """The error against the oracle, after true prefixes and after the model's own."""
    input:
        needs(run=rules.train.output, oracle=rules.train.output),
    output:
        "measures/exposure-{run}-{digest}/result.json",
    log:
        "logs/measures/exposure-{run}-{digest}.log",


use rule model_job as decode with:
    """The outputs for each test set and beam, with their BLEU and chrF."""
    input:
        needs(run=rules.train.output, corpus=rules.vocabulary.output),
    output:
        "measures/decode-{run}-{digest}/result.json",
        "measures/decode-{run}-{digest}/samples.json",
    log:
        "logs/measures/decode-{run}-{digest}.log",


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


use rule model_job as own with:
    """Apply a measure of the user's to the text of `generate`, `reference`, `continued` or `decode`."""
    input:
        needs(samples=["samples.json"]),
    output:
        "measures/own-{run}-{digest}/result.json",
    log:
        "logs/measures/own-{run}-{digest}.log",
