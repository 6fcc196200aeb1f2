"""Shrink candidate sets by what their neighbours hold."""
