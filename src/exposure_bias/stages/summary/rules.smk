# The targets that gather the answers.


use rule report_job as average with:
    """Gather every run's numbers, and average them over seeds."""
    input:
        needs(
            "average",
            train=rules.train.output,
            evaluate=rules.evaluate.output,
            groups=rules.groups.output,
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
            groups=rules.groups.output,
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


use rule report_job as comparisons with:
    """Paired differences, measures beyond the bound, and verdicts on the paper's claims."""
    input:
        needs(
            "comparisons",
            train=rules.train.output,
            evaluate=rules.evaluate.output,
            groups=rules.groups.output,
            marginal=rules.marginal.output,
            figure4=rules.figure4.output,
            **{name: getattr(rules, name).output for name in QUESTIONS if QUESTIONS[name].judged},
        ),
    output:
        "results/comparisons.md",
        "results/comparisons.csv",
        "results/comparisons.pdf",
        "results/comparisons.json",
        "results/marginal.csv",
    log:
        "logs/comparisons.log",


use rule report_job as page with:
    """The reports that params.yaml asks for, on one page."""
    input:
        needs("page", **{name: getattr(rules, name).output for name in QUESTIONS if QUESTIONS[name].in_all}),
    output:
        "results/report.html",
    log:
        "logs/page.log",
