REPORTS = {
    "table1": ["table1.md", "table1.csv", "table1.tex", "figure2.pdf", "figure3.pdf"]
    + ["runs.csv", "curves.csv", "corpus.json", "metrics.json"],
    "figure4": ["figure4.pdf", "figure4.csv"],
    "comparisons": ["comparisons.md", "comparisons.csv", "comparisons.pdf", "marginal.csv"],
    "generation": ["generation.md", "generation.csv", "generation.pdf"],
    "table2": ["table2.md", "table2.csv"],
    "oracle": ["oracle.md", "oracle.csv", "oracle.pdf", "oracle_positions.csv", "oracle_recovery.csv"],
    "tune": ["tune.md", "tune.csv"],
    "page": ["report.html"],
}

for report_name, files in REPORTS.items():

    rule:
        name:
            f"write_{report_name}"
        input:
            lambda wildcards, name=report_name: inputs_of(plainly(flow.plan.report, name).folder),
        output:
            flow.report_outputs(report_name, files),
        log:
            f"logs/{report_name}.log",
        priority: 2
        localrule: True
        conda:
            "../envs/jobs.yaml"
        params:
            folder=flow.report_folder(report_name),
        message:
            "{rule}"
        shell:
            RUN_JOB


rule withdraw:
    """Makes the workflow start, which withdraws stale results, even when it has nothing to compute."""
    output:
        temp(touch(WITHDRAWN)),
    log:
        "logs/withdraw.log",
    localrule: True
    conda:
        "../envs/jobs.yaml"
    shell:
        "echo 'Results of other settings were taken out of results/.' | tee {log}"
