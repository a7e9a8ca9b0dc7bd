"""The files that a project gets from the package."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
TEMPLATE = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parents[1]  # or the checkout
RULES = str(TEMPLATE / "workflow" / "Snakefile")  # every project's Snakefile imports this name

PRESETS = {"sample": "params.yaml"} | {
    path.stem: f"workflow/presets/{path.name}" for path in sorted(TEMPLATE.glob("workflow/presets/*.yaml"))
}
_COPIED = (
    *("Snakefile", "dvc.yaml", ".dvcignore", "examples/*.py", "examples/*.yaml"),
    *("profiles/*/*.yaml", "workflow/presets/*.yaml", "workflow/plots/*"),
)

_SNAKEFILE = """\
# The rules come from the installed package, so upgrading the package upgrades them.
# To change their conda environment, put your own at workflow/envs/jobs.yaml.
from exposure_bias.project.template import RULES


include: RULES
"""


def files() -> dict[str, bytes]:
    """By their path in a project. `params.yaml` and `.gitignore` belong to the user, and are not among them."""
    paths = (path for pattern in _COPIED for path in sorted(TEMPLATE.glob(pattern)))
    return {str(path.relative_to(TEMPLATE)): path.read_bytes() for path in paths} | {
        "workflow/Snakefile": _SNAKEFILE.encode()
    }
