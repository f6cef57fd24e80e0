"""The experiments that `reproduce.py` runs."""
