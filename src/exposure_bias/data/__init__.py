"""From files to texts, pairs, vocabularies and word vectors."""
