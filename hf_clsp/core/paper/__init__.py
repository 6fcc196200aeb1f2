"""The tables of the CLSP paper: what each one measures, and the figures that it prints."""
