"""The ways in which columns give labels. Each reads the columns that it is told to, and guesses no role."""
