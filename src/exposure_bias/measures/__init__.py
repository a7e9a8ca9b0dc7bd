"""One file for each measure of a trained run. Planning imports these files, so `run` imports what needs torch."""
