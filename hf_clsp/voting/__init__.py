"""Ask a model about each row, and add its answers to the votes."""
