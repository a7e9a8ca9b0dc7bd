# From the text to word ids and word vectors.


use rule data_job as download with:
    """Fetch a corpus or a file of vectors and check its checksum, or generate a split's records."""
    input:
        needs(),
    output:
        "data/download-{digest}/download",
    log:
        "logs/data/download-{digest}.log",
    localrule: True
    resources:
        mem_mb=growing(500),


use rule data_job as subset with:
    """Read the text or the pairs, draw a uniform subset, and split it."""
    input:
        needs(download=rules.download.output),
    output:
        "data/subset-{digest}/train.txt",
        "data/subset-{digest}/valid.txt",
        "data/subset-{digest}/test.txt",
        "data/subset-{digest}/subset.json",
    log:
        "logs/data/subset-{digest}.log",


use rule data_job as vocabulary with:
    """Keep the most frequent words of the training split, or its characters, or learn subwords, and turn the text into ids."""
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


use rule data_job as word2vec with:
    """Train word vectors on the training split."""
    input:
        needs(corpus=rules.vocabulary.output),
    output:
        "data/word2vec-{digest}/ids.npy",
        "data/word2vec-{digest}/raw.npy",
    log:
        "logs/data/word2vec-{digest}.log",


use rule data_job as vector_file with:
    """Read word vectors instead, if `vectors.source` names a file."""
    input:
        needs(corpus=rules.vocabulary.output, download=rules.download.output),
    output:
        "data/vector_file-{digest}/ids.npy",
        "data/vector_file-{digest}/raw.npy",
    log:
        "logs/data/vector_file-{digest}.log",
    resources:
        mem_mb=growing(8000),


use rule data_job as normalize with:
    """Scale, centre or whiten the vectors, for the reward and the embeddings."""
    input:
        needs(corpus=rules.vocabulary.output, raw=rules.word2vec.output),
    output:
        "data/vectors-{digest}/vectors.npy",
        "data/vectors-{digest}/vectors.json",
    log:
        "logs/data/vectors-{digest}.log",
    resources:
        mem_mb=growing(8000),


use rule data_job as pairs with:
    """For word ordering: give each sentence its own words, shuffled, as its input."""
    input:
        needs(corpus=rules.vocabulary.output),
    output:
        "data/pairs-{digest}/train.npy",
        "data/pairs-{digest}/valid.npy",
        "data/pairs-{digest}/test.npy",
        "data/pairs-{digest}/vocabulary.txt",
        "data/pairs-{digest}/text.json",
        "data/pairs-{digest}/corpus.json",
    log:
        "logs/data/pairs-{digest}.log",
