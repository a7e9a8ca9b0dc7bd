"""Tables, figures and statistics, from result files. Imports no torch."""
