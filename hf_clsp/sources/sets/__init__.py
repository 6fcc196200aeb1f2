"""Candidate sets from the many ways in which people write them down."""
