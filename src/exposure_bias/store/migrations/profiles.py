"""Snakemake profiles in which `measure` stood for every rule that measures."""

import re
from collections.abc import Iterator
from pathlib import Path

from exposure_bias.base.files import write_text
from exposure_bias.store.migrations import round_trip

_MEASURES = ("evaluate", "marginal", "generate", "exposure", "decode", "prompts", "continued", "own")


def old_ones() -> list[Path]:
    return [path for path in Path().glob("profiles/*/config.yaml") if re.search(rb"(?m)^ +measure:", path.read_bytes())]


def migrate() -> Iterator[str]:
    for path in old_ones():
        content = round_trip.load(path.read_text("utf-8-sig"))
        for by_rule in (content.get(option) or {} for option in ("set-resources", "set-threads")):
            if "measure" in by_rule:
                given = by_rule.pop("measure")
                by_rule.update({name: given for name in _MEASURES if name not in by_rule})
        write_text(path, round_trip.dump(content))
        yield f"{path} now lists each rule that `measure` stood for."
