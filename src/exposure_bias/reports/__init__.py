"""One file for each report: `plan` names the jobs that it needs, and `run` writes it. Imports no torch."""
