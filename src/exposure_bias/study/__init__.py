"""From `params.yaml` to typed settings, rows and named jobs. Imports no torch."""
