import bz2
import gzip
import io
import json
import lzma
import struct
import unicodedata
import zipfile
import zlib

import pytest
from backports import zstd
from hypothesis import given
from hypothesis import strategies as st
from nltk.tokenize import NLTKWordTokenizer
from texts import paragraphs, prose, read, sentences, tarred, tokenised

from exposure_bias.base.errors import UserError
from exposure_bias.data import archives, encoding, known
from exposure_bias.data.reader import Reader
from exposure_bias.data.settings import ReadSettings
from exposure_bias.data.tokens import words_of

LINES = sentences(120)
EXPECTED = tokenised(LINES)
HEADLINES = [f"{'u.s.' if n % 10 == 0 else 'the'} exports rise by {n} percent" for n in range(120)]
PLAIN, PROSE = "\n".join(LINES) + "\n", prose(LINES)


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def curly(text):
    return text.replace(',"', ",\u201d").replace('"', "\u201c").replace("'", "\u2019")


GUTENBERG = "Title: A book\n\n*** START OF THE PROJECT GUTENBERG EBOOK X ***\n\n{}\n*** END OF THE PROJECT GUTENBERG EBOOK X ***\nA licence."  # noqa: E501
STRAYS = {"a/.DS_Store": b"\0\1", "__MACOSX/a/._b": b"\0", "a/README.md": b"About it.", "a/cover.png": b"\x89PNG\0"}
SAVED = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 unmarked": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "curly": lambda text: curly(text).encode(),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
    "no-break spaces": lambda text: text.replace(" the ", "\xa0the\xa0").encode(),
    "blank lines": lambda text: text.replace("\n", "\n\n").encode(),
    "no last newline": lambda text: text.strip().encode(),
    "gutenberg": lambda text: GUTENBERG.format(text).encode(),
    "gz": lambda text: gzip.compress(text.encode()),
    "bz2": lambda text: bz2.compress(text.encode()),
    "zstd": lambda text: zstd.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "zip": lambda text: zipped(STRAYS | {"a/b.txt": text.encode()}),
    "tar": lambda text: tarred(STRAYS | {"./a/b.txt.gz": gzip.compress(text.encode())}),
    "tar.xz": lambda text: tarred({"b.txt": text.encode()}, "w:xz"),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("text", [PLAIN, PROSE], ids=["lines", "prose"])
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, saved, text):
    assert read(tmp_path, SAVED[saved](text)) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(paragraphs(LINES)),
        "\n".join(map(" ".join, EXPECTED)),
        "\n".join(json.dumps({"id": 1, "text": line}) for line in LINES),
        "\n".join(json.dumps({"text": prose(half)}) for half in (LINES[:60], LINES[60:])),
    ],
    ids=["paragraphs", "tokenised", "json sentences", "json documents"],
)
def test_other_layouts(tmp_path, text):
    assert read(tmp_path, text.encode()) == EXPECTED


def test_a_quotation_is_split_into_its_sentences(tmp_path):
    got = read(tmp_path, b'"Oh!" said she. "It is _so_ like me. Is it not?"', layout="prose")
    assert list(map(" ".join, got)) == ["`` oh ! '' said she .", "`` it is so like me .", "is it not ? ''"]


@given(
    st.lists(
        st.sampled_from(['"Why', "cannot", "w", "I'd", "(see", "it),", "Mr.", "3,000", "a--b", "no?", 'x."', "é;"]),
        min_size=1,
    )
)
def test_remembering_pieces_gives_nltks_tokens(pieces):
    assert words_of(" ".join(pieces), True, False) == NLTKWordTokenizer().tokenize(" ".join(pieces))


@pytest.mark.parametrize("page", ["cp1252", "cp1250", "mac-roman", "cp437"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_code_page_is_never_guessed(tmp_path, page, end):
    content = (f"the same old line again .{end}" * 1000 + f"un café .{end}").encode(page)
    with pytest.raises(UserError, match=r"text, line 1,001 is not utf-8, at b.*caf\\x.*`corpus\.encoding: cp1252`"):
        read(tmp_path, content)
    assert read(tmp_path, content, encoding=page)[-1] == ["un", "café", "."]


def test_in_a_folder_undecodable_text_stops_the_job_and_only_binary_files_are_skipped(tmp_path):
    files = {"a.txt": b"one .", "b.pdf": b"%PDF-1.4\n\xe2\xe3\0", "c.txt": b"\x1b[31mtwo\x1b[0m ."}
    assert read(tmp_path, zipped(files)) == [["one", "."], ["two", "."]]
    with pytest.raises(UserError, match=r"d\.txt, line 1 is not utf-8"):
        read(tmp_path, zipped(files | {"d.txt": "café".encode("cp1252")}))


def test_a_named_code_page_leaves_utf_8_alone(tmp_path):
    assert (
        read(tmp_path, curly(PLAIN), encoding="cp1252")
        == read(tmp_path, curly(PLAIN).encode("cp1252"), encoding="cp1252")
        == EXPECTED
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (bytes(range(256)) * 20, "binary"),
        (("\n".join([*LINES[:50], *map(" ".join, EXPECTED[:50])])).encode(), "corpus.tokenize"),
        (("\n".join([*LINES[:72], *(f"{line} So it goes." for line in LINES[:28])])).encode(), "corpus.layout"),
        (b'{"body": "Hello."}', "line 1.*it has body.*corpus.field"),
        (b'{"text": "Hello."}\n{"text": ', "line 2 is not one JSON record"),
        (gzip.compress(PLAIN.encode())[:-40], "cut off"),
        ("\n".join(HEADLINES).encode(), "corpus.layout"),
        (zipped({"[Content_Types].xml": b"<a/>", "word/document.xml": b"<b/>"}), "binary"),
        (tarred({"a": PROSE.encode()}, "w:gz")[:-6], "cut off"),
    ],
    ids=range(9),
)
def test_what_cannot_be_read_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


def test_ascii_is_taken_for_no_other_encoding(tmp_path):
    assert read(tmp_path, "the sign ~{ab~} stays") == [["the", "sign", "~{ab~}", "stays"]]


def test_a_tiny_compressed_file(tmp_path):
    assert read(tmp_path, gzip.compress("un café .\n".encode())) == [["un", "café", "."]]


def test_a_setting_decides_what_is_ambiguous(tmp_path):
    assert read(tmp_path, "Привет мир".encode("cp1251"), encoding="cp1251") == [["привет", "мир"]]
    assert read(tmp_path, b"\x1b[31mred\x1b[0m .", encoding="utf-8") == [["red", "."]]
    with pytest.raises(UserError, match=r"is not utf-8, at b'caf.xe9"):
        read(tmp_path, "café .".encode("latin-1"), encoding="utf-8")
    assert read(tmp_path, b'{"body": "Hello, you."}', field="body") == [["hello", ",", "you", "."]]


@pytest.mark.parametrize("layout", ["auto", "prose"])
def test_a_json_record_never_runs_into_the_next(tmp_path, layout):
    records = "\n".join(json.dumps({"text": line}) for line in HEADLINES)
    assert read(tmp_path, records.encode(), layout=layout) == [line.split() for line in HEADLINES]


def test_a_named_encoding_still_skips_binary_files_and_honours_marks(tmp_path):
    files = STRAYS | {"a.txt": "мир".encode("cp1251"), "b.txt": "мир".encode("utf-8-sig")}
    assert read(tmp_path, zipped(files), encoding="cp1251") == [["мир"], ["мир"]]
    with pytest.raises(UserError, match="no byte-order mark"):
        read(tmp_path, "word".encode("utf-16-le"), encoding="utf-16")


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "FREE_UNPACKED", 10_000)
    monkeypatch.setattr(encoding, "MAX_LINE", 10_000)
    for bomb in (bz2.compress(b"a b\n" * 10**6), tarred({".hidden": bytes(10**7), "a": b"a"}, "w:bz2")):
        with pytest.raises(UserError, match="unpacks to more than"):
            read(tmp_path, bomb)
    with pytest.raises(UserError, match="line of more than 10,000"):
        read(tmp_path, b"word " * 3000)


def test_an_archive_writes_nothing(tmp_path):
    (tmp_path / "in").mkdir()
    members = {"../outside.txt": b"one .", str(tmp_path / "absolute.txt"): b"two ."}
    assert read(tmp_path / "in", tarred(members)) == [["one", "."], ["two", "."]]
    assert [path.name for path in tmp_path.rglob("*")] == ["in", "text"]


def test_the_r_package_of_the_sample(tmp_path):
    def record(lines):
        strings = b"".join(struct.pack(">ii", 0x8009, len(line.encode())) + line.encode() for line in lines)
        data = b"X\n" + struct.pack(">iiii", 3, 0, 0, 5) + b"UTF-8" + struct.pack(">ii", 16, len(lines)) + strings
        return struct.pack(">i", len(data)) + zlib.compress(data)

    records = b"".join(record(prose(half).splitlines()) for half in (LINES[:60], LINES[60:]))
    (tmp_path / "package").write_bytes(tarred({"info/x": b"x", "lib/data/Rdata.rdb": records}, "w:bz2"))
    assert [sentence.words for sentence in known.austen(Reader(ReadSettings()), tmp_path / "package")] == EXPECTED


def test_bookcorpus_members_are_picked_by_name(tmp_path):
    (tmp_path / "books").write_bytes(tarred({"books_large_p1.txt": b"a .\n", "other.txt": b"b .\n"}, "w:bz2"))
    with pytest.raises(UserError, match=r"lacks books_large_p2\.txt"):
        list(known.bookcorpus(Reader(ReadSettings()), tmp_path / "books"))
