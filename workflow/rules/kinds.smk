# The three kinds of rule. Every stage is one of these, with its own inputs and outputs.


rule data_job:
    """Not a target: what the rules that prepare data share."""
    log:
        "logs/job.log",
    params:
        title=title,
    priority: priority
    resources:
        mem_mb=growing(4000),
    conda:
        ENVIRONMENT
    message:
        "{rule}{params.title}"
    shell:
        RUN


use rule data_job as model_job with:
    """Not a target: what the rules that train or run a model share."""
    threads: cores
    resources:
        mem_mb=memory_for_a_model,


rule report_job:
    """Not a target: what the reports share. Each is known by the name of its log."""
    log:
        "logs/report.log",
    localrule: True
    priority: 1_000_000  # above that of any other job
    resources:
        mem_mb=2000,
    conda:
        ENVIRONMENT
    message:
        "{rule}"
    shell:
        WRITE
