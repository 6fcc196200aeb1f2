"""Processes, devices, progress and messages, caches, and outputs that appear whole."""
