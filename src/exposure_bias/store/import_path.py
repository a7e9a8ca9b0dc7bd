"""Where a process that we start looks for modules."""

import os
from pathlib import Path

from exposure_bias.store.code.digests import PACKAGE


def import_path(root: Path = PACKAGE.parent) -> str:
    """Its PYTHONPATH: this very code, and then the user's, through which a cluster's modules may provide libraries."""
    return os.pathsep.join(filter(None, [str(root), os.environ.get("PYTHONPATH")]))
