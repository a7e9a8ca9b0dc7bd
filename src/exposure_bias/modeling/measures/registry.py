"""From the name of a measure to its class. A user's measure goes by the path of its file."""

from pathlib import Path

from exposure_bias.base.errors import UserError
from exposure_bias.base.importing import import_file, only_subclass
from exposure_bias.modeling.measures.base import BuiltIn, Measure, MeasureInfo
from exposure_bias.modeling.measures.overlap import BLEU, ChrF, LengthRatio

BUILT_IN: dict[str, type[BuiltIn]] = {"bleu": BLEU, "chrf": ChrF, "length_ratio": LengthRatio}
USUAL = ("bleu", "chrf", "length_ratio")  # of all outputs on pairs


def measure_class(name: str) -> type[Measure]:
    if name in BUILT_IN:
        return BUILT_IN[name]
    if not name.endswith(".py"):
        raise UserError(f"'{name}' is not a measure. Allowed: {', '.join(BUILT_IN)}, or the path of a .py file.")
    found = only_subclass(import_file(Path(name)), Measure, name)
    if found.value is Measure.value or found.better not in ("lower", "higher", None):
        raise UserError(
            f"{name}: {found.__name__} needs a method value(self, generated). `better` is lower, higher or None."
        )
    return found


def column_of(name: str) -> str:
    """What tables call it."""
    return Path(name).stem


def info_of(name: str) -> MeasureInfo:
    if issubclass(found := measure_class(name), BuiltIn):
        return MeasureInfo(name, found.title, found.better, found.effect, 2 if found.out_of > 1 else 3)
    return MeasureInfo(column_of(name), column_of(name), found.better)
