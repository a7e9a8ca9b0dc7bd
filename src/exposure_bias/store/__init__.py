"""Digests, manifests, spare copies and running one job. Knows nothing of language models."""
