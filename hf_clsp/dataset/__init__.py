"""Our columns and provenance on a `Dataset`, and finding its texts and pictures."""
