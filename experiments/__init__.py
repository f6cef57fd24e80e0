"""Benchmarks. They import both packages, and nothing imports them."""
