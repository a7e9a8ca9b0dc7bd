"""A system's test BLEU at each beam width."""

from exposure_bias.data.pairs import Pairs
from exposure_bias.files import write_json, write_text
from exposure_bias.settings import Section
from exposure_bias.store.work import Work

EXAMPLES = 3


class Settings(Section):
    beams: list[int]


def run(work: Work, settings: Settings) -> None:
    from exposure_bias.models.system import System
    from exposure_bias.search.decoding import best_texts
    from exposure_bias.training import devices
    from exposure_bias.training.bleu import bleu

    system = System.load(work.inputs["run"], devices.for_job(work))
    test, beams = Pairs.load(work.inputs["pairs"]).splits["test"], []
    for width in settings.beams:
        outputs = best_texts(system, test.sources, width)
        score, signature = bleu(outputs, test.references)
        beams.append({"beam": width, "bleu": score, "signature": signature, "examples": outputs[:EXAMPLES]})
        write_text(work.folder / f"beam{width}.txt", "".join(f"{output}\n" for output in outputs))
    sources = [" ".join(system.source_vocabulary.decode(ids)) for ids in test.sources.first(EXAMPLES)]
    result = {"beams": beams, "sources": sources, "references": test.references[:EXAMPLES]}
    write_json(work.folder / "result.json", {"format": 1, **result})
