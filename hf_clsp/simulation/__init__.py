"""Make candidate sets from true labels, as benchmarks do."""
