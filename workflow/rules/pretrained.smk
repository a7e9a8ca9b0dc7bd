# What a row with `model.pretrained` needs in place of the vocabulary and word2vec.


use rule data_job as pretrained with:
    """Fetch a model from the hub or a folder."""
    input:
        needs(),
    output:
        "data/pretrained-{digest}/config.json",
        "data/pretrained-{digest}/model.safetensors",
        "data/pretrained-{digest}/tokenizer_config.json",
        "data/pretrained-{digest}/symbols.json",
    log:
        "logs/data/pretrained-{digest}.log",
    localrule: True
    resources:
        mem_mb=growing(8000),


use rule data_job as tokenize with:
    """Turn the text, as it was written, into the ids of the model's tokeniser."""
    input:
        needs(subset=rules.subset.output, pretrained=rules.pretrained.output),
    output:
        "data/tokens-{digest}/train.npy",
        "data/tokens-{digest}/valid.npy",
        "data/tokens-{digest}/test.npy",
        "data/tokens-{digest}/vocabulary.txt",
        "data/tokens-{digest}/text.json",
        "data/tokens-{digest}/corpus.json",
    log:
        "logs/data/tokens-{digest}.log",


use rule data_job as embeddings with:
    """Take the model's input embeddings as the word vectors, for the rule `normalize`."""
    input:
        needs(pretrained=rules.pretrained.output),
    output:
        "data/embeddings-{digest}/ids.npy",
        "data/embeddings-{digest}/raw.npy",
    log:
        "logs/data/embeddings-{digest}.log",
    resources:
        mem_mb=growing(8000),
