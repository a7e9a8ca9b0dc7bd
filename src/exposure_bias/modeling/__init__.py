"""The science: methods, models, measures, decoding and training."""
