"""From settings to jobs, and running one job. Imports no torch."""
