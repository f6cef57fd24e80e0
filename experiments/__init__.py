"""Benchmarks and the paper's experiments. They import both packages, and nothing imports them."""
