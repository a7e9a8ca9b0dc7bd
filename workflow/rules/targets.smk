def target(report):
    return lambda wildcards: plainly(flow.target, report)


rule all:
    default_target: True
    """Everything but `oracle` and `tune`, gathered in results/report.html."""
    input:
        target("page"),
    message:
        "Finished {rule}: see results/."


rule table1:
    """Table 1, Figures 2 and 3, runs.csv and corpus.json."""
    input:
        target("table1"),
    message:
        "Finished {rule}: see results/."


rule figure4:
    """Test NLL and KL against alpha."""
    input:
        target("figure4"),
    message:
        "Finished {rule}: see results/."


rule comparisons:
    """Paired differences, measures beyond the bound, and verdicts on the paper's claims."""
    input:
        target("comparisons"),
    message:
        "Finished {rule}: see results/."


rule generation:
    """Quality against coverage of generated text."""
    input:
        target("generation"),
    message:
        "Finished {rule}: see results/."


rule table2:
    """Beam-search optimization against likelihood."""
    input:
        target("table2"),
    message:
        "Finished {rule}: see results/."


rule oracle:
    """Exposure bias against a known oracle."""
    input:
        target("oracle"),
    message:
        "Finished {rule}: see results/."


rule tune:
    """A grid over one row's settings, judged on validation NLL."""
    input:
        target("tune"),
    message:
        "Finished {rule}: see results/."
