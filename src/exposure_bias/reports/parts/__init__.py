"""The tables, figures and statistics that reports share."""
