"""Python runs this first in the commands that the workflow tests start.

Snakemake and DVC spend a quarter of a short command's time collecting garbage among the objects of their imports.
"""

import atexit
import gc

gc.set_threshold(1_000_000)
atexit.register(gc.freeze)
