"""The settings of a study: its sections, its rows, and the checks on them."""
