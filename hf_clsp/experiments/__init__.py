"""`compare`, `sweep`, and the CLSP paper's benchmarks and tables."""
