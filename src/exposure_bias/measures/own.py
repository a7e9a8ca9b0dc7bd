"""Apply a user's measure to the text that another job generated."""

from typing import Annotated

from exposure_bias.files import read_json, write_json
from exposure_bias.methods.measure import GeneratedText, measure_class, value_of
from exposure_bias.settings import Section, Unnamed
from exposure_bias.store.work import Work


class Settings(Section):
    file: Annotated[str, Unnamed()]  # its code is in the digest instead


def run(work: Work, settings: Settings) -> None:
    measure = measure_class(settings.file)()
    values: list[dict[str, object]] = []
    for sample in read_json(work.inputs["samples"] / "samples.json")["samples"]:
        generated = GeneratedText(
            sample["text"], sample["tokens"], sample.get("prompt", ""), sample.get("reference", "")
        )
        value = value_of(measure, generated, settings.file)
        values.append({"group": sample.get("decoder", sample.get("temperature")), "value": value})
    write_json(work.folder / "result.json", {"format": 1, "better": measure.better, "values": values})
