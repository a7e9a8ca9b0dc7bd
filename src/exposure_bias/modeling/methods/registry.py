"""From a row's `method` to its class. Files are imported only when asked for."""

import importlib
from pathlib import Path
from typing import NamedTuple

from exposure_bias.base.errors import UserError
from exposure_bias.base.importing import import_file, only_dataclass
from exposure_bias.modeling.methods.base import Method
from exposure_bias.store.code.digests import Root

BASELINE, UNTRAINED = "likelihood", "none"


class Entry(NamedTuple):
    paper: tuple[str, str] | None = None  # what an export calls the method, and its keys in references.bib
    revision: int = 1  # as in `Root`


# Each is a module beside this one.
BUILT_IN = {
    BASELINE: Entry(),
    "word_dropout": Entry(("word dropout", "bowman2016generating")),
    "scheduled_sampling": Entry(("scheduled sampling", "bengio2015scheduled")),
    "raml": Entry(("RAML", "norouzi2016reward")),
    "erpo": Entry(("ERPO", "tan2018connecting,schmidt2019generalization")),
    "unlikelihood": Entry(("unlikelihood training", "welleck2020neural")),
    "mixce": Entry(("MixCE", "zhang2023mixce")),
    "tailr": Entry(("TaiLr", "ji2023tailoring")),
    "distillation": Entry(("on-policy distillation", "agarwal2024onpolicy")),
    "bso": Entry(("beam-search optimization", "wiseman2016sequence"), revision=2),
    "mrt": Entry(("minimum risk training", "shen2016minimum"), revision=3),
    "grpo": Entry(("GRPO", "shao2024deepseekmath")),
    "expert_iteration": Entry(("expert iteration", "zelikman2022star,dong2023raft")),
    "dpo": Entry(("DPO", "rafailov2023direct")),
    "ocd": Entry(("optimal completion distillation", "sabour2019optimal")),
    UNTRAINED: Entry(),
}


def code_of_method(name: str) -> Root:
    if name in BUILT_IN:
        return Root(f"modeling.methods.{name}", f"methods.{name}", BUILT_IN[name].revision)
    return Root.of_file(name)


def method_class(name: str) -> type[Method]:
    """Take a built-in name, or the path of a Python file that defines one method."""
    if name in BUILT_IN:
        module = importlib.import_module(f"exposure_bias.{code_of_method(name).module}")
    elif name.endswith(".py"):
        module = import_file(Path(name))
    else:
        raise UserError(f"'{name}' is not a method. Allowed: {', '.join(BUILT_IN)}, or the path of a .py file.")
    return only_dataclass(module, Method, name, "loss(self, step)")  # type: ignore[type-abstract]
