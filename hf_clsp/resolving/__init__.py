"""One label for each row, from votes, scores and features. docs/resolving.md has the reasons."""
