"""From the name of a measure to its class. A user's measure goes by the path of its file."""

import re
from pathlib import Path

from exposure_bias.base.errors import UserError
from exposure_bias.base.importing import import_file, only_subclass
from exposure_bias.modeling.measures.base import BuiltIn, Measure, MeasureInfo
from exposure_bias.modeling.measures.matching import EditDistance, Exact, Rouge
from exposure_bias.modeling.measures.overlap import BLEU, ChrF, LengthRatio
from exposure_bias.modeling.measures.passing import PassAtK

BUILT_IN: dict[str, type[BuiltIn]] = {
    "bleu": BLEU,
    "chrf": ChrF,
    "length_ratio": LengthRatio,
    "exact": Exact,
    "edit_distance": EditDistance,
    "rouge": Rouge,
}
USUAL = ("bleu", "chrf", "length_ratio")  # of all outputs that have references
_PASSING = re.compile(r"pass@([1-9]\d*)(?::(.+))?")


def passing(name: str) -> tuple[int, str | None] | None:
    """For pass@K or pass@K:CHECK, that K and the measure that checks a draw."""
    return (int(found[1]), found[2]) if (found := _PASSING.fullmatch(name)) else None


def file_of(name: str) -> str | None:
    """The user's, if the measure rests on one."""
    _, check = passing(name) or (1, name)
    return check if check and check.endswith(".py") else None


def measure_class(name: str) -> type[Measure]:
    if name in BUILT_IN:
        return BUILT_IN[name]
    if parts := passing(name):
        if measure_class(check := parts[1] or "exact").better != "higher":
            raise UserError(f"{name}: {check} must give 1 for a right answer, and have `better = 'higher'`.")
        return PassAtK
    if not name.endswith(".py"):
        raise UserError(
            f"'{name}' is not a measure. Allowed: {', '.join(BUILT_IN)}, pass@K, or the path of a .py file."
        )
    found = only_subclass(import_file(Path(name)), Measure, name)
    is_defined = any(defines(found, method) for method in ("value", "batch_values", "corpus_value"))
    if not is_defined or found.better not in ("lower", "higher", None):
        raise UserError(
            f"{name}: {found.__name__} needs a method value(self, generated), or else batch_values or corpus_value. "
            "`better` is lower, higher or None."
        )
    return found


def defines(measure: type[Measure], method: str) -> bool:
    return getattr(measure, method) is not getattr(Measure, method)


def column_of(name: str) -> str:
    """What tables call it."""
    return name.partition(":")[0] if passing(name) else Path(name).stem


def info_of(name: str) -> MeasureInfo:
    column = column_of(name)
    if issubclass(found := measure_class(name), BuiltIn):
        title = column if passing(name) else found.title
        return MeasureInfo(column, title, found.better, found.effect, 2 if found.out_of > 1 else 3, found.out_of)
    return MeasureInfo(column, column, found.better)
