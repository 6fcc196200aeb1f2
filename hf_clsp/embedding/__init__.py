"""Turn images into embeddings."""
