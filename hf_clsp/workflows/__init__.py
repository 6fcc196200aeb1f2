"""Chain the steps, for the commands and for Python users alike."""
