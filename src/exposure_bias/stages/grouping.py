"""The groups of test items: those that repeat another, come from one chat, or share `corpus.group_field`."""

from collections.abc import Hashable, Iterable

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import write_json
from exposure_bias.data.corpus import Corpus
from exposure_bias.data.records import ABSENT, as_json, fields_in, value_at
from exposure_bias.data.references import References
from exposure_bias.data.splits import EXTRA
from exposure_bias.stages.planner import Grouping
from exposure_bias.store.plan import Work


def run(work: Work, settings: Grouping) -> None:
    corpus, groups = Corpus.load(work.inputs["corpus"]), {}
    for name in (name for name in corpus.splits if name not in ("train", "valid")):
        references, test = corpus.references.get(name), name.removeprefix(EXTRA)
        keys: Iterable[Hashable] = map(tuple, corpus.splits[name])
        if references and corpus.facts["text"]["task"] == "pairs":
            keys = [_group(references, at, settings.group_field, test) for at in range(len(references.inputs))]
        numbers: dict[Hashable, int] = {}
        found = [numbers.setdefault(key, len(numbers)) for key in keys]
        groups[test] = found if len(numbers) < len(found) else None
    sizes = {"train_items": len(corpus.splits["train"]), "test_tokens": len(corpus.splits["test"].ids)}
    write_json(
        work.folder / "result.json", {"format": 1, "groups": groups, "in_train": _in_train(corpus, settings), **sizes}
    )


def _in_train(corpus: Corpus, settings: Grouping) -> int:
    """How many of the test set's declared groups the training split has too."""
    if not (settings.group_field and corpus.training_references):
        return 0
    test, train = (
        {as_json(value) for record in each.records if (value := value_at(record, settings.group_field)) is not ABSENT}
        for each in (corpus.references["test"], corpus.training_references)
    )
    return len(test & train)


def _group(references: References, pair: int, field: str | None, test: str) -> str:
    if field is None:  # the turns of a chat have one record
        return as_json((references.records and references.records[pair]) or references.inputs[pair])
    record = references.record(pair)
    if (value := value_at(record, field)) is ABSENT or value is None or value == "":
        raise UserError(
            f"`corpus.group_field`: pair {pair + 1:,} of the set {test} has no '{field}'. It has {fields_in(record)}."
        )
    return as_json(value)
