"""Only the name that the Snakefile of the first release imports."""
