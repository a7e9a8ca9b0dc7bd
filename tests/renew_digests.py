"""`make digests`: renew the digests of the code and the golden values, unless a result has changed unannounced."""

import argparse
import json
import sys
from tempfile import TemporaryDirectory

import golden
import torch

from exposure_bias.store.code import digests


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
    _renew_values(parser.parse_args().same_distribution)
    _write(digests.RELEASED, digests.to_release())


def outdated():
    """The modules whose code differs from their digests."""
    released, present = json.loads(digests.RELEASED.read_bytes()), digests.to_release()
    both = [{name: (entry["digest"], entry["imports"]) for name, entry in each.items()} for each in (released, present)]
    return sorted(name for name in released | present if both[0].get(name) != both[1].get(name))


def _write(path, entries):
    path.write_text("{\n" + ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in entries.items()) + "\n}\n")


def _renew_values(same_distribution):
    torch.set_num_threads(1)
    with TemporaryDirectory() as folder:
        computed, recorded = golden.compute(folder), json.loads(golden.GOLDEN.read_bytes())
    if (changed := unannounced(computed, recorded)) and not same_distribution:
        lines = (f"  {name}: {next(iter(changes.items()))}" for name, changes in changed.items())
        sys.exit(
            "\n".join(
                ["These results have changed. Raise their revision where their job or method is declared:", *lines]
            )
        )
    for name in computed.keys() & recorded.keys():  # so that another processor's rounding does not rewrite the file
        if not golden.differences(computed[name]["values"], recorded[name]["values"]):
            computed[name]["values"] = recorded[name]["values"]
    kept = {name: {"revisions": entry["revisions"], "values": entry["values"]} for name, entry in computed.items()}
    _write(golden.GOLDEN, kept)


if __name__ == "__main__":
    main()
