# From the text to word ids and word vectors.


rule download:
    """Fetch a corpus or a file of vectors, and check its checksum."""
    input:
        needs(),
    output:
        "data/download-{digest}/download",
    log:
        "logs/data/download-{digest}.log",
    localrule: True
    priority: priority
    resources:
        mem_mb=500,
    conda:
        ENVIRONMENT
    message:
        "{rule}"
    shell:
        RUN


rule subset:
    """Read the text, draw a uniform subset of its sentences, and split it."""
    input:
        needs(download=rules.download.output),
    output:
        "data/subset-{digest}/train.txt",
        "data/subset-{digest}/valid.txt",
        "data/subset-{digest}/test.txt",
        "data/subset-{digest}/subset.json",
    log:
        "logs/data/subset-{digest}.log",
    priority: priority
    resources:
        mem_mb=4000,
    conda:
        ENVIRONMENT
    message:
        "{rule}"
    shell:
        RUN


rule vocabulary:
    """Keep the most frequent words of the training split, or learn subwords, and turn the text into ids."""
    input:
        needs(subset=rules.subset.output),
    output:
        "data/corpus-{digest}/train.npy",
        "data/corpus-{digest}/valid.npy",
        "data/corpus-{digest}/test.npy",
        "data/corpus-{digest}/vocabulary.txt",
        "data/corpus-{digest}/text.json",
        "data/corpus-{digest}/corpus.json",
    log:
        "logs/data/corpus-{digest}.log",
    priority: priority
    resources:
        mem_mb=4000,
    conda:
        ENVIRONMENT
    message:
        "{rule}"
    shell:
        RUN


rule word2vec:
    """Train word vectors on the training split."""
    input:
        needs(corpus=rules.vocabulary.output),
    output:
        "data/word2vec-{digest}/ids.npy",
        "data/word2vec-{digest}/raw.npy",
    log:
        "logs/data/word2vec-{digest}.log",
    priority: priority
    resources:
        mem_mb=4000,
    conda:
        ENVIRONMENT
    message:
        "{rule}"
    shell:
        RUN


rule vector_file:
    """Read word vectors instead, if `vectors.source` names a file."""
    input:
        needs(corpus=rules.vocabulary.output, download=rules.download.output),
    output:
        "data/vector_file-{digest}/ids.npy",
        "data/vector_file-{digest}/raw.npy",
    log:
        "logs/data/vector_file-{digest}.log",
    priority: priority
    resources:
        mem_mb=8000,
    conda:
        ENVIRONMENT
    message:
        "{rule}"
    shell:
        RUN


rule normalize:
    """Scale, centre or whiten the vectors, for the reward and the embeddings."""
    input:
        needs(corpus=rules.vocabulary.output, raw=rules.word2vec.output),
    output:
        "data/vectors-{digest}/vectors.npy",
        "data/vectors-{digest}/vectors.json",
    log:
        "logs/data/vectors-{digest}.log",
    priority: priority
    resources:
        mem_mb=4000,
    conda:
        ENVIRONMENT
    message:
        "{rule}"
    shell:
        RUN


rule pairs:
    """Sources and targets for Table 2: the corpus with its words shuffled, or parallel files."""
    input:
        needs(corpus=rules.vocabulary.output),
    output:
        expand("data/pairs-{{digest}}/{split}.{side}.npy", split=["train", "valid", "test"], side=["source", "target"]),
        "data/pairs-{digest}/pairs.json",
        "data/pairs-{digest}/text.json",
    log:
        "logs/data/pairs-{digest}.log",
    priority: priority
    resources:
        mem_mb=4000,
    conda:
        ENVIRONMENT
    message:
        "{rule}"
    shell:
        RUN
