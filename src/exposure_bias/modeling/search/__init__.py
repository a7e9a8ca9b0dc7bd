"""Producing text from a model: sampling, roll-outs and beams."""
