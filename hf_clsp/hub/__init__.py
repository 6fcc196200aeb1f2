"""The Hub's client: errors, retries, loading a model, and a card's text."""
