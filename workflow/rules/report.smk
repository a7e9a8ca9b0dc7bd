# The reports, which are also the targets. The code of each is the file of its name in src/exposure_bias/reports/.


use rule report_job as average with:
    """Gather every run's numbers, and average them over seeds."""
    input:
        needs(
            "average",
            train=rules.train.output,
            evaluate=rules.evaluate.output,
            decode=rules.decode.output,
            own=rules.own.output,
        ),
    output:
        "results/runs.csv",
        "results/table1.csv",
        "results/curves.csv",
        "results/metrics.json",
    log:
        "logs/average.log",


use rule report_job as table1 with:
    """Table 1, and Figures 2 and 3."""
    input:
        needs(
            "table1",
            average=rules.average.output,
            train=rules.train.output,
            evaluate=rules.evaluate.output,
            decode=rules.decode.output,
            own=rules.own.output,
            corpus=rules.vocabulary.output,
            vectors=rules.normalize.output,
        ),
    output:
        "results/table1.md",
        "results/table1.tex",
        "results/figure2.pdf",
        "results/figure3.pdf",
        "results/corpus.json",
        "results/sentences.csv",
    log:
        "logs/table1.log",


use rule report_job as figure4 with:
    """Test NLL and KL against ERPO's alpha."""
    input:
        needs("figure4", train=rules.train.output, evaluate=rules.evaluate.output),
    output:
        "results/figure4.pdf",
        "results/figure4.csv",
    log:
        "logs/figure4.log",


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


use rule report_job as table2 with:
    """BLEU, chrF and length for each test set and beam, of every row that decodes an input."""
    input:
        needs(
            "table2",
            corpus=rules.vocabulary.output,
            train=rules.train.output,
            decode=rules.decode.output,
            own=rules.own.output,
        ),
    output:
        "results/table2.md",
        "results/table2.csv",
        "results/table2.pdf",
    log:
        "logs/table2.log",


use rule report_job as comparisons with:
    """Paired differences, measures beyond the bound, and verdicts on the paper's claims."""
    input:
        needs(
            "comparisons",
            train=rules.train.output,
            evaluate=rules.evaluate.output,
            marginal=rules.marginal.output,
            figure4=rules.figure4.output,
            table2=rules.table2.output,
            generation=rules.generation.output,
            continuations=rules.continuations.output,
        ),
    output:
        "results/comparisons.md",
        "results/comparisons.csv",
        "results/comparisons.pdf",
        "results/comparisons.json",
        "results/marginal.csv",
    log:
        "logs/comparisons.log",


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


use rule report_job as tune with:
    """A grid of settings, judged on validation."""
    input:
        needs("tune", train=rules.train.output),
    output:
        "results/tune.md",
        "results/tune.csv",
    log:
        "logs/tune.log",


use rule report_job as page with:
    """The reports that params.yaml asks for, on one page."""
    input:
        needs("page", **{name: getattr(rules, name).output for name in IN_ALL}),
    output:
        "results/report.html",
    log:
        "logs/page.log",
