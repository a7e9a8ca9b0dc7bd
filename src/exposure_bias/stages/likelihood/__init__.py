"""How likely is the test text under each run?"""
