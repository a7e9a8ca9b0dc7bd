"""Read the pairs, check that their sides belong together, and split them."""

import logging

from exposure_bias.data import pair_subset
from exposure_bias.data.pairs import Pair
from exposure_bias.data.references import write_parts
from exposure_bias.data.settings import PairSubsetSettings
from exposure_bias.data.splits import SPLITS
from exposure_bias.files import write_json, write_text, writing
from exposure_bias.store.work import Work

log = logging.getLogger(__name__)


def run(work: Work, settings: PairSubsetSettings) -> None:
    subset = pair_subset.prepare(settings, work.inputs)
    for name, pairs in subset.splits.items():
        with writing(work.folder / f"{name}.input.txt") as inputs, writing(work.folder / f"{name}.txt") as outputs:
            for pair in map(Pair.unpacked, pairs):
                for file, text in zip(
                    (inputs, outputs), pair.written if settings.as_written else pair[:2], strict=False
                ):
                    file.write(f"{text}\n".encode())
        if any(Pair.unpacked(packed).turns for packed in pairs if settings.as_written):
            write_text(
                work.folder / f"{name}.turns.txt", "".join(f"{Pair.unpacked(packed).turns}\n" for packed in pairs)
            )
    for name, references in subset.references.items():
        references.save(work.folder, name)
    write_parts(work.folder, subset.training_references)
    for warning in subset.facts["warnings"]:
        log.warning("warning: %s", warning)
    write_json(work.folder / "subset.json", {"format": 1, **subset.facts})
    log.info(
        "%s pairs for training, validation and test", " / ".join(f"{len(subset.splits[name]):,}" for name in SPLITS)
    )
