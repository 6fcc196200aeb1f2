"""Decide, once, which column has which role. All guessing about columns happens here and in `tools`."""
