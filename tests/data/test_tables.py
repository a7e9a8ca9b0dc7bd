"""Text in a column or a field gives the same sentences as plain text."""

import csv
import gzip
import io
import json
import tracemalloc

import pandas as pd
import pytest
from backports import zstd
from texts import paragraphs, prepare, prose, read, read_with_facts, sentences, text_of, tiny_settings, tokenised

from exposure_bias.base.errors import UserError
from exposure_bias.data import archives
from exposure_bias.data.reader import Reader
from exposure_bias.data.settings import ReadSettings
from exposure_bias.stages.questions import Study

LINES = sentences(120)
EXPECTED = tokenised(LINES)
ROWS = [[number, number % 5, line] for number, line in enumerate(LINES)]
RECORDS = [{"id": number, "text": line} for number, line in enumerate(LINES)]
TREEBANK = "# text = It rained.\n" + "".join(
    f"{number}\t{word}\t{word}\tX\tX\t_\t0\troot\t_\t_\n" for number, word in enumerate(["It", "rained", "."], 1)
)


def table(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(rows)
    return buffer.getvalue()


def parquet(records):
    return pd.DataFrame(records).to_parquet()


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("name", ["reviews.csv", "reviews"])
@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("heading", ["text", "TEXT", " Text "])
def test_a_column_is_found_by_its_heading(tmp_path, name, separator, heading):
    assert read(tmp_path, table([["id", "stars", heading], *ROWS], delimiter=separator), name) == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        table([["Reviews of March"], [], ["id", "stars", "text"], *ROWS, ["", "", ""]]).encode("utf-8-sig"),
        table([["id", "stars", "text"], *ROWS], delimiter="\t").encode("utf-16"),
        table([["id", "stars", "text"], *ROWS], quoting=csv.QUOTE_ALL),
        gzip.compress(table([["id", "stars", "text"], *ROWS]).encode()),
        table([["text"], *([line] for line in LINES)]),
        table([["id", "text"], [1, prose(LINES[:60])], [2, prose(LINES[60:])]]),
        table([["id", "text"], *enumerate(paragraphs(LINES))]),
        "id\ttext\n" + "".join(f"{number}\t{line}\n" for number, line in enumerate(LINES)),
    ],
    ids=["title rows", "utf-16", "all quoted", "gz", "one column", "line breaks", "paragraphs", "nothing quoted"],
)
def test_tables_as_spreadsheets_save_them(tmp_path, content):
    assert read(tmp_path, content, "reviews.csv") == EXPECTED


@pytest.mark.parametrize("name", ["pairs.tsv", "pairs.txt"])
@pytest.mark.parametrize("other", ["1", "Ein ganz anderer Satz."])
def test_a_table_without_a_header_needs_a_number(tmp_path, name, other):
    content = "".join(f"{other}\t{line}\n" for line in LINES)
    with pytest.raises(UserError, match=f"1: '{other}'; 2: .*corpus.field"):
        read(tmp_path, content, name)
    assert read(tmp_path, content, name, field="2") == EXPECTED


def test_a_number_skips_a_header(tmp_path):
    assert read(tmp_path, table([["id", "stars", "review"], *ROWS]), "a.csv", field="3") == EXPECTED


def test_prose_with_commas_or_tabs_is_no_table(tmp_path):
    lines = [f"Well, {line}" for line in LINES]
    assert read(tmp_path, "\n".join(lines)) == tokenised(lines)
    assert read(tmp_path, "".join(f"\t{line}\n" for line in LINES)) == EXPECTED


@pytest.mark.parametrize(
    "lines",
    [
        ["The pictures, text, and sound are all very good."],
        ["The pictures, text, and sound", *LINES],
        [f"{'Text' if number == 6 else 'Well'}, said the clerk." for number in range(30)],
        [f"On May {number}, 1800, the clerk left." for number in range(30)],
    ],
    ids=range(4),
)
def test_prose_that_resembles_a_table(tmp_path, lines):
    assert read(tmp_path, "\n".join(lines), layout="lines") == tokenised(lines)


@pytest.mark.parametrize("separator", "\t|")
@pytest.mark.parametrize("opening", [0, 50, 3200])
def test_quotation_marks_in_a_table_that_quotes_nothing(tmp_path, separator, opening):
    lines = ["It rained."] * 3300
    lines[opening], lines[opening + 9], lines[-1] = '"It was late.', 'We left."', '"Oh," she said.'
    content = "".join(f"{number}{separator}{line}\n" for number, line in enumerate(lines))
    assert read(tmp_path, content, "a.tsv", field="2") == tokenised(lines)


@pytest.mark.parametrize("place", range(3))
def test_line_breaks_in_a_quoted_table_with_tabs(tmp_path, place):
    rows = [[1, 2] for _ in range(4)]
    for row, text in zip(rows, ["text", *(prose(LINES[at : at + 40]) for at in (0, 40, 80))], strict=True):
        row.insert(place, text)
    assert read(tmp_path, table(rows, delimiter="\t"), "a.tsv") == EXPECTED


def test_decimal_commas_beside_semicolons(tmp_path):
    assert read(tmp_path, "It rained.;3,5\n" * 9, "a.csv", field="1") == [["it", "rained", "."]] * 9


def test_a_name_that_changes_the_reading_changes_the_job(tmp_path):
    def job(name):
        (tmp_path / name).write_text("\n".join(LINES), "utf-8")
        settings = tiny_settings(corpus={"source": str(tmp_path / name)})
        return Study(settings).corpus(settings.corpus)

    assert job("a.txt").folder == job("b.txt").folder != job("a.csv").folder


def test_json_lines_of_strings(tmp_path):
    assert read(tmp_path, json_lines(LINES), "a.jsonl") == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2, ensure_ascii=False),
        json.dumps(LINES),
        zstd.compress(json_lines(RECORDS).encode()),
        parquet(RECORDS),
    ],
    ids=["array", "indented", "strings", "zstd", "parquet"],
)
def test_records(tmp_path, content):
    assert read(tmp_path, content) == EXPECTED


@pytest.mark.parametrize("saved", [json_lines, json.dumps, parquet])
def test_a_record_without_text_is_counted(tmp_path, saved):
    found, facts = read_with_facts(tmp_path, saved([*RECORDS[:9], {"id": 0, "text": None}, *RECORDS[9:]]))
    assert (found, facts["empty_records"]) == (EXPECTED, 1)


def test_a_data_set_as_the_hub_has_it(tmp_path):
    (tmp_path / "set/data").mkdir(parents=True)
    (tmp_path / "set/README.md").write_text("About it.")
    (tmp_path / "set/dataset_infos.json").write_text('{"default": {}}')
    for shard in range(3):
        (tmp_path / f"set/data/train-0000{shard}-of-00003.parquet").write_bytes(parquet(RECORDS[shard::3]))
    (tmp_path / "plain.txt").write_text("\n".join(LINES), "utf-8")
    assert text_of(prepare(tmp_path, source=f"{tmp_path}/set")) == text_of(
        prepare(tmp_path, source=f"{tmp_path}/plain.txt")
    )


@pytest.mark.parametrize(
    ("content", "how", "message"),
    [
        (table([["id", "stars", "review"], *ROWS]), {}, "no column 'text'.*3: 'review'"),
        (table([["id", "stars", "text"], *ROWS]) + "7,2,One, two\n", {}, "line 122 does not fit"),
        (parquet(RECORDS), {"field": "body"}, "it has id, text"),
        (parquet(RECORDS), {"field": "id"}, "type int"),
        (parquet(RECORDS)[:-20], {}, "cut off"),
        (json.dumps(RECORDS)[:-20], {}, "not one JSON array"),
        ("\n".join(LINES), {"field": "2"}, "does not look like a table"),
        (f"{TREEBANK}\n" * 30, {}, "a table with one word on each line"),
        (f"{TREEBANK}\n" * 30, {"field": "2", "format": "table"}, "a table with one word on each line"),
    ],
    ids=range(9),
)
def test_refusals_name_the_cause(tmp_path, content, how, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content, **how)


@pytest.mark.parametrize("saved", [lambda records: pd.DataFrame(records).to_csv(), json.dumps], ids=["csv", "array"])
def test_a_large_file_is_streamed(tmp_path, monkeypatch, saved):
    monkeypatch.setattr(archives, "HEAD", 1 << 16)

    def peak(count):
        (tmp_path / "text").write_text(saved([{"text": "a b .", "other": "x " * 200}] * count))
        tracemalloc.start()
        assert sum(1 for _ in Reader(ReadSettings()).files({"text": tmp_path / "text"})) == count
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(10_000) < 1.5 * peak(2_000)
