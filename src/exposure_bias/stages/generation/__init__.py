"""How good and how varied is the text that a run samples?"""
