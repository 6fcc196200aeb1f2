"""Small types that every step shares. They need NumPy and Arrow only."""
