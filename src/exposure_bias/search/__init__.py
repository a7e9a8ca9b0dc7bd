"""Producing text from a model."""
