"""Text, vocabularies and word vectors."""
