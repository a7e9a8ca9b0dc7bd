# A job's folder is named by a digest of all that shapes it. File times therefore mean nothing,
# and every input is ancient.


def inputs_of(folder):
    return ancient(plainly(flow.inputs, folder))


rule corpus:
    input:
        lambda wildcards: inputs_of(wildcards.folder),
    output:
        "{folder}/done",
    log:
        "logs/{folder}.log",
    wildcard_constraints:
        folder="data/corpus-[^/]+",
    priority: lambda wildcards: flow.priority(wildcards.folder)
    conda:
        "../envs/jobs.yaml"
    params:
        folder=lambda wildcards: wildcards.folder,
        title=lambda wildcards: flow.title(wildcards.folder),
    message:
        "{rule}: {params.title}"
    shell:
        RUN_JOB


use rule corpus as download with:
    wildcard_constraints:
        folder="data/download-[^/]+",
    localrule: True


use rule corpus as vectors with:
    wildcard_constraints:
        folder="data/vectors-[^/]+",


use rule corpus as pairs with:
    wildcard_constraints:
        folder="data/pairs-[^/]+",


use rule corpus as train with:
    wildcard_constraints:
        folder="runs/[^/]+",
    threads: flow.threads


use rule corpus as measure with:
    wildcard_constraints:
        folder="measures/[^/]+",
    threads: flow.threads


use rule corpus as oracle_corpus with:
    wildcard_constraints:
        folder="data/oracle-[^/]+",
    threads: flow.threads
