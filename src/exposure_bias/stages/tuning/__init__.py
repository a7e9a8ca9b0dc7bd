"""Which settings are best on the validation set?"""
