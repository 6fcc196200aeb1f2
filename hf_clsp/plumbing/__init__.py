"""Thin helpers over datasets, the Hub client and the file system, shared by the steps."""
