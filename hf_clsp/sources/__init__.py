"""Read data from wherever it is, and bring its columns into the dataset format."""
