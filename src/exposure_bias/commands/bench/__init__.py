"""`exposure-bias bench`: the speed of a training step."""
