"""All that a person's answers need: drawing rows, sheets, reading them back, and carrying them over."""
