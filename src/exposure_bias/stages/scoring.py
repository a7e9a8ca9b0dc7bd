"""Apply a measure to the text that another job generated."""

from itertools import groupby

from exposure_bias.base.files import read_json, write_json
from exposure_bias.data.references import References
from exposure_bias.data.splits import split_of
from exposure_bias.modeling.measures.base import GeneratedText
from exposure_bias.modeling.measures.registry import passing
from exposure_bias.modeling.measures.scoring import Measures, with_references
from exposure_bias.stages.planner import Scoring
from exposure_bias.store.plan import Work


def run(work: Work, settings: Scoring) -> None:
    measures, groups = Measures(), []
    samples = read_json(work.inputs["samples"] / "samples.json", newest=2)["samples"]
    for keys, group in groupby(samples, lambda sample: {key: sample.get(key) for key in settings.apart}):
        if "test" in keys:
            generated = with_references(list(group), References.load(work.inputs["corpus"], split_of(keys["test"])))
        else:
            generated = [
                GeneratedText(
                    each["text"], each["tokens"], each.get("prompt", ""), each.get("reference", ""), item=item
                )
                for item, each in enumerate(group)
            ]
        draws = sum(each.item == generated[0].item for each in generated)
        for column, name in zip(settings.measures, settings.names, strict=True):
            if not (parts := passing(name)) or parts[0] <= draws:
                groups.append(keys | {"measure": column} | measures.of_corpus(name, generated)._asdict())
    write_json(work.folder / "result.json", {"format": 2, "groups": groups})
