"""Plain text that comes in records, or among other files."""

import json

import pytest
from texts import prepare, read, sentences, text_of

from exposure_bias.base.errors import UserError

LINES = sentences(200)


def jsonl(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def test_nested_fields_and_chats_are_text(tmp_path):
    expected = read(tmp_path, "\n".join(LINES))
    assert read(tmp_path, jsonl({"translation": {"en": line}} for line in LINES), field="translation.en") == expected
    turns = [{"role": "user", "content": line} for line in LINES]
    assert (
        read(tmp_path, jsonl({"messages": turns[at : at + 2]} for at in range(0, 200, 2)), field="messages") == expected
    )
    with pytest.raises(UserError, match=r"it has translation\.en"):
        read(tmp_path, jsonl({"translation": {"en": line}} for line in LINES))


def test_a_record_can_be_one_example_and_a_passage_never_spans_two(tmp_path):
    texts = [f"### Task {at}:\n{line}\n\n### Answer:\n  Yes." for at, line in enumerate(LINES)]
    (tmp_path / "records").write_text(jsonl({"text": text} for text in texts))
    settings = {"source": f"{tmp_path}/records", "max_tokens": 99, "vocabulary": 999}
    corpus = prepare(tmp_path, unit="record", subwords=True, lowercase=False, **settings)
    assert sorted(corpus.vocabulary.text(ids) for split in corpus.splits.values() for ids in split) == sorted(texts)
    assert [
        text.count("task")
        for split in text_of(prepare(tmp_path, unit="passage", **settings)).values()
        for text in split
    ] == [1] * 200


def test_pages_in_a_folder_are_known_by_their_content(tmp_path):
    (folder := tmp_path / "book").mkdir()
    (folder / "book.txt").write_text("\n".join(LINES), "utf-8")
    (folder / "book.rdf").write_text('<?xml version="1.0"?>\n<rdf:RDF>\n<title>A day.</title>\n</rdf:RDF>')
    (folder / "10007-h.htm.20041201").write_text("<!DOCTYPE html>\n<p>The book once more.</p>")
    (folder / "CONTRIBUTING.rst").write_text("Send us your changes.")
    facts = prepare(tmp_path, source=str(folder)).facts
    assert (len(facts["read"]), len(facts["skipped"])) == (1, 3)


def test_the_tags_of_a_test_set_are_dropped(tmp_path):
    segments = "".join(f'<seg id="{at}">{line}</seg>\n' for at, line in enumerate(LINES))
    assert read(tmp_path, f'<refset setid="a">\n<doc docid="b">\n{segments}</doc>\n</refset>') == read(
        tmp_path, "\n".join(LINES)
    )


@pytest.mark.parametrize(("opening", "closing"), ["\u201c\u201d", '""'])
def test_a_chinese_closing_quote_opens_nothing(tmp_path, opening, closing):
    assert read(tmp_path, f"他说{opening}好{closing}了。\n", language="zh") == [
        ["他", "说", opening, "好", closing, "了", "。"]
    ]


def test_an_empty_column_is_named(tmp_path):
    (tmp_path / "data.csv").write_text("id,text\n" + "".join(f"{at},\n" for at in range(50)))
    with pytest.raises(UserError, match="empty in the column 'text'"):
        prepare(tmp_path, source=f"{tmp_path}/data.csv")


def test_a_held_out_sentence_is_taken_out_of_training(tmp_path):
    for name, lines in {"train": LINES, "test": LINES[:20]}.items():
        (tmp_path / name).write_text("\n".join(lines), "utf-8")
    source = {name: str(tmp_path / name) for name in ("train", "test")}
    facts = prepare(tmp_path, source=source).facts
    assert (facts["test_in_train"], facts["splits"]["test"]["sentences"]) == (0, 20)
    assert prepare(tmp_path, source=source, overlap="keep").facts["test_in_train"] > 0.5
