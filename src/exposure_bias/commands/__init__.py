"""The command line and the public functions."""
