"""How good are a run's outputs for the test inputs?"""
