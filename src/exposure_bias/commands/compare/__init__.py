"""The rule of verdicts, for work that was done anywhere. It needs no project and no torch."""
