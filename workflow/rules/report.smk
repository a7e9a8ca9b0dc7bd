# The reports, which are also the targets. The code of each is the file of its name in src/exposure_bias/reports/.


rule average:
    """Gather every run's numbers, and average them over seeds."""
    input:
        report_needs("average", train=rules.train.output, evaluate=rules.evaluate.output),
    output:
        "results/runs.csv",
        "results/table1.csv",
        "results/curves.csv",
        "results/metrics.json",
    log:
        "logs/average.log",
    localrule: True
    priority: REPORTS_FIRST
    resources:
        mem_mb=2000,
    conda:
        ENVIRONMENT
    params:
        name="average",
    message:
        "{rule}"
    shell:
        WRITE


rule table1:
    """Table 1, and Figures 2 and 3."""
    input:
        report_needs(
            "table1",
            average=rules.average.output,
            train=rules.train.output,
            evaluate=rules.evaluate.output,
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
    localrule: True
    priority: REPORTS_FIRST
    resources:
        mem_mb=2000,
    conda:
        ENVIRONMENT
    params:
        name="table1",
    message:
        "{rule}"
    shell:
        WRITE


rule figure4:
    """Test NLL and KL against ERPO's alpha."""
    input:
        report_needs("figure4", train=rules.train.output, evaluate=rules.evaluate.output),
    output:
        "results/figure4.pdf",
        "results/figure4.csv",
    log:
        "logs/figure4.log",
    localrule: True
    priority: REPORTS_FIRST
    resources:
        mem_mb=2000,
    conda:
        ENVIRONMENT
    params:
        name="figure4",
    message:
        "{rule}"
    shell:
        WRITE


rule generation:
    """Quality against coverage of generated text."""
    input:
        report_needs(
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
    localrule: True
    priority: REPORTS_FIRST
    resources:
        mem_mb=2000,
    conda:
        ENVIRONMENT
    params:
        name="generation",
    message:
        "{rule}"
    shell:
        WRITE


rule continuations:
    """Exposure bias in continuations of real prompts, under each decoder."""
    input:
        report_needs(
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
    localrule: True
    priority: REPORTS_FIRST
    resources:
        mem_mb=2000,
    conda:
        ENVIRONMENT
    params:
        name="continuations",
    message:
        "{rule}"
    shell:
        WRITE


rule comparisons:
    """Paired differences, measures beyond the bound, and verdicts on the paper's claims."""
    input:
        report_needs(
            "comparisons",
            train=rules.train.output,
            evaluate=rules.evaluate.output,
            marginal=rules.marginal.output,
            figure4=rules.figure4.output,
            generation=rules.generation.output,
            continuations=rules.continuations.output,
        ),
    output:
        "results/comparisons.md",
        "results/comparisons.csv",
        "results/comparisons.pdf",
        "results/marginal.csv",
    log:
        "logs/comparisons.log",
    localrule: True
    priority: REPORTS_FIRST
    resources:
        mem_mb=2000,
    conda:
        ENVIRONMENT
    params:
        name="comparisons",
    message:
        "{rule}"
    shell:
        WRITE


rule table2:
    """Beam-search optimization against likelihood."""
    input:
        report_needs(
            "table2",
            pairs=rules.pairs.output,
            train=rules.train_system.output,
            decode=rules.decode.output,
        ),
    output:
        "results/table2.md",
        "results/table2.csv",
    log:
        "logs/table2.log",
    localrule: True
    priority: REPORTS_FIRST
    resources:
        mem_mb=2000,
    conda:
        ENVIRONMENT
    params:
        name="table2",
    message:
        "{rule}"
    shell:
        WRITE


rule oracle:
    """Exposure bias against a known oracle."""
    input:
        report_needs("oracle", train=rules.train.output, exposure=rules.exposure.output),
    output:
        "results/oracle.md",
        "results/oracle.csv",
        "results/oracle.pdf",
        "results/oracle_positions.csv",
        "results/oracle_recovery.csv",
    log:
        "logs/oracle.log",
    localrule: True
    priority: REPORTS_FIRST
    resources:
        mem_mb=2000,
    conda:
        ENVIRONMENT
    params:
        name="oracle",
    message:
        "{rule}"
    shell:
        WRITE


rule tune:
    """A grid of settings, judged on validation NLL."""
    input:
        report_needs("tune", train=rules.train.output),
    output:
        "results/tune.md",
        "results/tune.csv",
    log:
        "logs/tune.log",
    localrule: True
    priority: REPORTS_FIRST
    resources:
        mem_mb=2000,
    conda:
        ENVIRONMENT
    params:
        name="tune",
    message:
        "{rule}"
    shell:
        WRITE


rule page:
    """The reports that params.yaml asks for, on one page."""
    input:
        report_needs("page", **{rule.name: rule.output for rule in workflow.rules}),
    output:
        "results/report.html",
    log:
        "logs/page.log",
    localrule: True
    priority: REPORTS_FIRST
    resources:
        mem_mb=2000,
    conda:
        ENVIRONMENT
    params:
        name="page",
    message:
        "{rule}"
    shell:
        WRITE
