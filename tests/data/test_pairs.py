"""Pairs in every form give the same corpus as two clean files, and a mistake is refused with its place."""

import gzip
import hashlib
import json
import random
import zipfile
from html import escape
from itertools import pairwise

import pandas as pd
import pytest
from pair_corpora import CLEAN, aligned, content_of, lines, prepared, seen, table, turn, write
from texts import pairs, tarred, usual_scores

from exposure_bias.base.errors import UserError
from exposure_bias.commands.preview import preview
from exposure_bias.data import multi30k
from exposure_bias.data.settings import CorpusSettings


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def records(make):
    return lambda name, split: write(f"{name}.json", lines(json.dumps(make(*pair)) for pair in split))


def sgml(name, split):
    def side(texts):
        segments = lines(f"<seg id={at}>{text.replace('<', '&lt;')}</seg>" for at, text in enumerate(texts))
        return f'<refset setid="x">\n<DOC docid="d" sysid="ref">\n<p>\n{segments}</p>\n</DOC>\n</refset>\n'

    return [write(f"{name}{at}.sgm", side(texts)) for at, texts in enumerate(zip(*split, strict=True))]


def xml(name, split):
    def document(at, given, wanted):
        sides = {"src": given, "ref": wanted, "hyp": "A guess."}
        return (
            f'<doc id="{at}">'
            + lines(f'<{tag}><p><seg id="1">{escape(text)}</seg></p></{tag}>' for tag, text in sides.items())
            + "</doc>"
        )

    documents = lines(document(at, *pair) for at, pair in enumerate(split))
    suite = '<doc id="s" testsuite="x"><src><seg id="1">Nichts.</seg></src></doc>'
    return write(
        f"{name}.xml",
        f'<?xml version="1.0"?>\n<dataset>{documents}{suite}</dataset>',
    )


def parquet(name, split):
    pd.DataFrame({"id": range(len(split)), "translation": [{"en": b, "de": a} for a, b in split]}).to_parquet(name)
    return name


def zipped(name, split):
    with zipfile.ZipFile(f"{name}.zip", "w") as archive:
        archive.writestr("README", "About.")
        for side, texts in zip(("de", "en"), zip(*split, strict=True), strict=True):
            archive.writestr(f"news.{side}", lines(texts))
    return f"{name}.zip"


FORMS = {
    "windows": (
        lambda name, split: [
            write(f"{name}{at}", lines(side, "\r\n").encode("utf-16"))
            for at, side in enumerate(zip(*split, strict=True))
        ],
        {},
    ),
    "gzip": (
        lambda name, split: [
            write(f"{name}{at}.gz", gzip.compress(lines([*side, *[""] * at]).encode()))
            for at, side in enumerate(zip(*split, strict=True))
        ],
        {},
    ),
    "zip": (zipped, {}),
    "spreadsheet": (
        lambda name, split: write(
            f"{name}.csv", table([("Q", "A", "label"), *((*pair, 1) for pair in split)]).encode("utf-8-sig")
        ),
        {"input_field": "Q", "field": "A"},
    ),
    "semicolons": (
        lambda name, split: write(f"{name}.csv", table([("prompt", "response"), *split], delimiter=";")),
        {},
    ),
    "unicode text": (
        lambda name, split: write(
            f"{name}.txt", table([("en", "de"), *(pair[::-1] for pair in split)], delimiter="\t").encode("utf-16")
        ),
        {},
    ),
    "tatoeba": (
        lambda name, split: write(f"{name}.txt", lines(f"{b}\t{a}\tCC-BY 2.0" for a, b in split)),
        {"input_field": 2, "field": 1},
    ),
    "hugging face": (
        records(lambda a, b: {"translation": {"en": b, "de": a}}),
        {"input_field": "translation.de", "field": "translation.en"},
    ),
    "chat": (records(lambda a, b: {"messages": [turn("user", a), turn("assistant", b)]}), {"field": "messages"}),
    "alpaca": (
        lambda name, split: write(
            name, json.dumps([{"instruction": a, "input": "", "output": b} for a, b in split], indent=4)
        ),
        {"input_field": ["instruction", "input"], "field": "output"},
    ),
    "parquet": (parquet, {}),
    "sgml": (sgml, {}),
    "xml": (xml, {}),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_corpus_of_two_clean_files(form):
    make, settings = FORMS[form]
    source = {name: make(name, split) for name, split in CLEAN.items()}
    assert content_of(prepared(source, input_language="de", **settings)) == content_of(prepared(input_language="de"))


def test_the_test_lines_stay_whole_in_order_and_as_written():
    corpus = prepared({"test": [(a, b, f"Or {b}") for a, b in CLEAN["test"]]}, max_tokens=8)
    assert corpus.references["test"].texts == [[b, f"Or {b}"] for _, b in CLEAN["test"]]
    assert corpus.splits["test"].lengths.max() > 9 == corpus.splits["train"].lengths.max()
    assert corpus.facts["dropped"]["too_long"] > 0


def test_a_stop_inside_a_line_is_a_token_of_its_own():
    assert ("wo ? hier . gut .", "where ? it is here . that is good .") in seen(prepared(), "train")


def test_each_file_is_tokenised_as_it_needs():
    train = [(a.replace(".", " ."), b.replace(".", " .")) for a, b in pairs(300)]
    mixed, raw = prepared({"train": train}), prepared({"train": pairs(300)})
    assert (seen(mixed, "test"), mixed.references["test"].tokenized) == (seen(raw, "test"), False)


def test_markers_of_subwords_are_kept_and_references_are_whole_words():
    corpus = prepared({name: [(a, b.replace("lantern", "lan@@ tern")) for a, b in x] for name, x in CLEAN.items()})
    assert {"lan@@", "tern"} <= set(corpus.vocabulary.words)
    assert not {"@", "tern."} & set(corpus.vocabulary.words)
    assert corpus.references == prepared().references


def test_a_held_out_pair_is_taken_out_of_training():
    source = {"test": CLEAN["train"][:40]}
    corpus, kept = prepared(source), prepared(source, overlap="keep")
    assert (len(corpus.splits["test"]), corpus.facts["test_in_train"], kept.facts["test_in_train"]) == (40, 0, 1)
    assert corpus.facts["dropped"]["held_out"] == len(kept.splits["train"]) - len(corpus.splits["train"]) >= 40


def test_our_split_never_has_an_input_on_both_sides_and_ignores_the_files_order():
    both = [(a, f"{start} {b}") for a, b in pairs(150) for start in ("So", "Then", "Now")]
    corpus = prepared(aligned("all", both))
    inputs = [{given for given, _ in seen(corpus, name)} for name in corpus.splits]
    assert len(set.union(*inputs)) == sum(map(len, inputs))
    assert 43 <= len(corpus.splits["test"]) <= 47
    assert content_of(prepared(aligned("all", sorted(both)))) == content_of(corpus)


def changed(split, side, change):
    sides = list(map(list, zip(*split, strict=True)))
    sides[side] = change(sides[side])
    return list(zip(*sides, strict=True))


def blank_at(split, first, second):
    a, b = zip(*split, strict=True)
    return list(zip((*a[:first], "", *a[first:]), (*b[:second], "", *b[second:]), strict=True))


TRAIN, TEST = CLEAN["train"], CLEAN["test"]
CHINESE = [(a, "老师在市场买篮子。") for a, _ in TRAIN]


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ({"train": blank_at(TRAIN, 290, 3)}, {}, "train.a and train.b, line 4 is blank on one side only"),
        ({"train": blank_at(TRAIN, 100, 106)}, {}, "line 101 is blank on one side only"),
        (
            {"train": changed(TRAIN, 1, lambda b: [*b[:150], *b[151:], "A map."])},
            {},
            r"about train.a and train.b, line 15\d",
        ),
        ({"test": blank_at(TEST, 41, 3)}, {}, "test.b, line 4 has no output.*needs both sides"),
        (
            {"valid": changed(TEST, 0, lambda a: ["", a[1], " ", *a[3:]])},
            {},
            "valid.a, line 1 has no input. .* lines 3",
        ),
        ({"train": changed(TRAIN, 1, lambda b: [""] * 100 + b[100:])}, {}, "too many to drop"),
        ({"test": [pair[::-1] for pair in TEST]}, {}, "test.a and test.b look swapped"),
        ({"test": [pair[::-1] for pair in TEST]}, {"subwords": True}, "look swapped"),
        ({"test": [(a, f"{b}\tOr {b}") for a, b in TEST]}, {}, "test.b, line 1 has a tab"),
        ({"train": ["test.a", "test.a"]}, {}, "named as both sides.*corpus.input_field"),
        ({"train": [(b, b) for _, b in TRAIN]}, {}, "the two sides are the same"),
        ({"train": ["valid.a", "test.b"]}, {}, "valid.a has 30 lines and test.b has 41"),
        ({"train": "test.a"}, {}, "test.a is one file.*two aligned files"),
        ({"train": CHINESE}, {}, "outputs in train.b are in a script without spaces.*`corpus.language`"),
        ({}, {"max_tokens": 3}, "pairs of train.a and train.b are too long.*`corpus.max_tokens`"),
        ({"test": TRAIN}, {}, "too few pairs.*held out"),
    ],
)
def test_a_mistake_is_refused_with_its_place(source, settings, message):
    with pytest.raises(UserError, match=message):
        prepared(source, **settings)


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ('{"a": {"de": "x", "en": "y"}}\n', {}, "has the fields a.de, a.en. Set `corpus.input_field`"),
        (
            '{"q": "x", "a": "y"}\n{"a": "y"}\n',
            {"input_field": "q", "field": "a"},
            "line 2 has no text in 'q'.*input_field",
        ),
        ("q,a\n" + "Hello there.,\n" * 30, {"input_field": "q", "field": "a"}, r"line 2 has no output \(csv, a\)"),
        (lines(map("\t".join, TEST)), {}, "has the fields 1, 2. Set `corpus.input_field`"),
    ],
)
def test_records_that_lack_a_side(content, settings, message):
    with pytest.raises(UserError, match=message):
        prepared(write("data", content), **settings)


def test_files_that_are_right_are_not_refused():
    """A few empty sides, lengths that say nothing, a dialogue whose outputs are its next inputs, and sorted files."""
    holes = changed(changed(TRAIN, 0, lambda a: [*a[:9], "", *a[10:]]), 1, lambda b: [*b[:200], "", *b[201:]])
    assert prepared({"train": holes}).facts["dropped"]["empty"] == 2
    said = [b for _, b in pairs(3000, seed=3)]
    for seed in range(3):
        assert prepared(aligned("all", zip(said, random.Random(seed).sample(said, 3000), strict=True)))
    assert prepared(aligned("all", pairwise(said)))
    assert prepared({"train": sorted(TRAIN, key=lambda pair: len(pair[0]))})
    assert prepared({"test": [pair[::-1] for pair in TEST]}, check_alignment=False, subwords=True)


def test_each_side_has_its_language():
    corpus = prepared(
        {name: CHINESE[:: len(name)] for name in CLEAN}, language="zh", input_language="de", overlap="keep"
    )
    assert seen(corpus, "test")[0][1] == "老 师 在 市 场 买 篮 子 。"
    assert "tok:zh" in usual_scores(corpus.references["test"], ["老师"])["bleu_signature"]


def test_the_preview_shows_pairs_as_the_model_sees_them_and_what_was_dropped():
    source = {name: aligned(name, split) for name, split in CLEAN.items()}
    corpus = CorpusSettings(task="pairs", source=source, vocabulary=12, max_tokens=9)
    shown, expected = "\n".join(preview(corpus, {}, 3, False)), prepared(vocabulary=12, max_tokens=9)
    assert all(f"  input:  {a}\n  output: {b}" in shown for a, b in seen(expected, "train")[:3])
    assert f"Dropped {expected.facts['dropped']['too_long']} pairs: longer than" in shown


@pytest.mark.parametrize("copy", ["folder", "archive", "mirror"])
def test_multi30k_is_taken_from_any_copy_with_the_right_checksums(copy, tmp_path, serve, monkeypatch):
    stems = {name.partition(".")[0] for name in multi30k.CHECKSUMS}
    files = {
        f"{stem}.{side}": lines(pair[at] for pair in pairs(30, seed)).encode()
        for seed, stem in enumerate(sorted(stems))
        for at, side in enumerate(("de", "en"))
    }
    if copy == "archive":
        address = write("copy.tar.xz", tarred({f"tok/{name}": content for name, content in files.items()}, "w:xz"))
    else:
        (tmp_path / "copy").mkdir()
        put = serve if copy == "mirror" else lambda name, content: write(f"copy/{name}", content)
        places = [put(multi30k.published_name(name), content) for name, content in files.items()]
        address = places[0].rpartition("/")[0] + "/"
    with pytest.raises(UserError, match="checksum"):
        prepared("multi30k", address=address)
    monkeypatch.setattr(multi30k, "CHECKSUMS", {name: hashlib.sha256(file).hexdigest() for name, file in files.items()})
    corpus = prepared("multi30k", address=address)
    assert list(corpus.references) == ["valid", "test", "extra.coco", "extra.flickr2017"]
    assert corpus.references["test"].inputs == files["test_2016_flickr.de"].decode().splitlines()
    assert seen(prepared("multi30k", address=address, language="de"), "train") == [
        x[::-1] for x in seen(corpus, "train")
    ]
