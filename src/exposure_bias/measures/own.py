"""Apply a user's measure to the text that another job generated."""

import math
from numbers import Real
from pathlib import Path
from typing import Annotated

from exposure_bias.errors import UserError
from exposure_bias.files import read_json, write_json
from exposure_bias.measures.base import GeneratedText, Measure
from exposure_bias.methods.registry import import_file, only_subclass
from exposure_bias.settings import Section, Unnamed
from exposure_bias.store.work import Work


class Settings(Section):
    file: Annotated[str, Unnamed()]  # its code is in the digest instead


def measure_class(file: str) -> type[Measure]:
    if not file.endswith(".py"):
        raise UserError(f"'{file}' is not the path of a .py file.")
    found = only_subclass(import_file(Path(file)), Measure, file)  # type: ignore[type-abstract]
    if found.__abstractmethods__ or found.better not in ("lower", "higher", None):
        raise UserError(
            f"{file}: {found.__name__} needs a method value(self, generated). `better` is lower, higher or None."
        )
    return found


def run(work: Work, settings: Settings) -> None:
    measure = measure_class(settings.file)()
    values: list[dict[str, object]] = []
    for sample in read_json(work.inputs["samples"] / "samples.json")["samples"]:
        generated = GeneratedText(
            sample["text"], sample["tokens"], sample.get("prompt", ""), sample.get("reference", "")
        )
        value = measure.value(generated)
        if not isinstance(value, Real) or not math.isfinite(value):
            raise UserError(
                f"{settings.file} gave {value!r} for the text {generated.text!r}, and must give a finite number."
            )
        values.append({"group": sample.get("decoder", sample.get("temperature")), "value": float(value)})
    write_json(work.folder / "result.json", {"format": 1, "better": measure.better, "values": values})
