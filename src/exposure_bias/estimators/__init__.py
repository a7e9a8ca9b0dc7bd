"""The mathematics that measures and the Python interface share."""
