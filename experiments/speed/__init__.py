"""What `benchmark.py` and `full_scale.py` time with, and against."""
