"""One module for each kind of job: read the inputs, do the work, write the files."""
