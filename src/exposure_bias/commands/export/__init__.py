"""`exposure-bias export`: the files for an anonymous submission."""
