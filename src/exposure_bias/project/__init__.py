"""A project's folder: reading its params.yaml, what the rules ask of it, making it and upgrading it."""
