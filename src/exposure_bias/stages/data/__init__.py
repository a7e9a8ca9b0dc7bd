"""The jobs that prepare the corpus, the word vectors and pretrained models."""
