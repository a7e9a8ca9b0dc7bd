"""`make lock`: renew the lock of the code and the golden values, unless a result has changed unannounced."""

import argparse
import json
import sys
from tempfile import TemporaryDirectory

import golden
import torch

from exposure_bias.code import digests
from exposure_bias.code.revisions import REVISIONS


def unannounced(computed, recorded):
    """The jobs whose values have changed, although neither their revisions nor the values behind them have."""
    found, excused = {}, set()
    for name, entry in computed.items():
        before = recorded.get(name, {"revisions": None, "values": {}})
        changes = golden.differences(entry["values"], before["values"])
        if excused & set(entry["inputs"]) or (changes and entry["revisions"] != before["revisions"]):
            excused.add(name)
        elif changes:
            found[name] = changes
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--same-distribution", action="store_true", help="only rounding or random draws have changed")
    same_distribution = parser.parse_args().same_distribution
    if same_distribution or outdated() or _recorded_revisions() != REVISIONS:
        _renew_values(same_distribution)
    _write(digests.LOCK, digests.to_lock())


def outdated():
    """The modules whose code differs from the lock."""
    locked, present = json.loads(digests.LOCK.read_bytes()), digests.to_lock()
    both = [{name: (entry["digest"], entry["imports"]) for name, entry in each.items()} for each in (locked, present)]
    return sorted(name for name in locked | present if both[0].get(name) != both[1].get(name))


def _recorded_revisions():
    entries = json.loads(golden.GOLDEN.read_bytes()).values()
    return {root: number for entry in entries for root, number in entry["revisions"].items()}


def _write(path, entries):
    path.write_text("{\n" + ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in entries.items()) + "\n}\n")


def _renew_values(same_distribution):
    torch.set_num_threads(1)
    with TemporaryDirectory() as folder:
        computed, recorded = golden.compute(folder), json.loads(golden.GOLDEN.read_bytes())
    if (changed := unannounced(computed, recorded)) and not same_distribution:
        lines = (f"  {name}: {next(iter(changes.items()))}" for name, changes in changed.items())
        sys.exit("\n".join(["These results have changed. Raise their revision in code/revisions.py:", *lines]))
    for name in computed.keys() & recorded.keys():  # so that another processor's rounding does not rewrite the file
        if not golden.differences(computed[name]["values"], recorded[name]["values"]):
            computed[name]["values"] = recorded[name]["values"]
    kept = {name: {"revisions": entry["revisions"], "values": entry["values"]} for name, entry in computed.items()}
    _write(golden.GOLDEN, kept)


if __name__ == "__main__":
    main()
