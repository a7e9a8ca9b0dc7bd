include: "workflow/Snakefile"


rule all:
    """All that params.yaml asks for, in results/report.html. `oracle` and `tune` join once their runs are trained."""
    default_target: True
    input:
        everything,
