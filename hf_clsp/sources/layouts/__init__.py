"""Folders of pictures: benchmarks in their published layouts, and those of users."""
