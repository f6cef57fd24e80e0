"""Sentence pairs joined by a discourse marker, for pre-training."""
