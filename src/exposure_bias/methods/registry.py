"""From a row's `method` to its class. Files are imported only when asked for."""

import importlib
from pathlib import Path

from exposure_bias.code.importing import import_file, only_dataclass
from exposure_bias.errors import UserError
from exposure_bias.methods.base import Method

BASELINE, UNTRAINED = "likelihood", "none"
# Each is a module beside this one. An export calls it by these words, and cites these keys of references.bib.
BUILT_IN: dict[str, tuple[str, str] | None] = {
    BASELINE: None,
    "word_dropout": ("word dropout", "bowman2016generating"),
    "scheduled_sampling": ("scheduled sampling", "bengio2015scheduled"),
    "raml": ("RAML", "norouzi2016reward"),
    "erpo": ("ERPO", "tan2018connecting,schmidt2019generalization"),
    "unlikelihood": ("unlikelihood training", "welleck2020neural"),
    "mixce": ("MixCE", "zhang2023mixce"),
    "tailr": ("TaiLr", "ji2023tailoring"),
    "distillation": ("on-policy distillation", "agarwal2024onpolicy"),
    "bso": ("beam-search optimization", "wiseman2016sequence"),
    "mrt": ("minimum risk training", "shen2016minimum"),
    UNTRAINED: None,
}


def method_class(name: str) -> type[Method]:
    """Take a built-in name, or the path of a Python file that defines one method."""
    if name in BUILT_IN:
        module = importlib.import_module(f"exposure_bias.methods.{name}")
    elif name.endswith(".py"):
        module = import_file(Path(name))
    else:
        raise UserError(f"'{name}' is not a method. Allowed: {', '.join(BUILT_IN)}, or the path of a .py file.")
    return only_dataclass(module, Method, name, "loss(self, step)")  # type: ignore[type-abstract]
