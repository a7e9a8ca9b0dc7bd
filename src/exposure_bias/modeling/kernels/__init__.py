"""The fast paths. None of them changes the mathematics."""
