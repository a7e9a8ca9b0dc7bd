"""A system's test BLEU at each beam width."""

from exposure_bias.data.pairs import Pairs
from exposure_bias.files import write_json, write_text
from exposure_bias.steps.work import Work
from exposure_bias.training import devices
from exposure_bias.training.system import System, bleu

EXAMPLES = 3


def run(work: Work) -> None:
    device = devices.set_up(work.options["device"], work.options["threads"])
    system, test = System.load(work.inputs["run"], device), Pairs.load(work.inputs["pairs"]).splits["test"]
    beams = []
    for width in work.settings["beams"]:
        outputs = system.decode_ids(test.sources, width)
        score, signature = bleu(outputs, test.references)
        beams.append({"beam": width, "bleu": score, "signature": signature, "examples": outputs[:EXAMPLES]})
        write_text(work.folder / f"beam{width}.txt", "".join(f"{output}\n" for output in outputs))
    sources = [" ".join(system.source_vocabulary.decode(ids)) for ids in test.sources.first(EXAMPLES)]
    result = {"beams": beams, "sources": sources, "references": test.references[:EXAMPLES]}
    write_json(work.folder / "result.json", {"format": 1, **result})
    work.record["device"] = devices.describe(device)
