"""Do errors compound against a known true distribution?"""
