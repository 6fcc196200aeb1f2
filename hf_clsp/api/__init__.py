"""The chains that cross packages, such as from a source to a saved folder."""
