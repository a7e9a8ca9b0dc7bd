"""What is no running text is dropped and counted."""

import pytest
from texts import paragraphs, prepare, read, read_with_facts, sentences, tokenised

LINES = sentences(120)
EXPECTED = tokenised(LINES)


def test_tokenised_paragraphs_under_headings(tmp_path):
    lines = [line for line in EXPECTED if "mr." not in line][:90]
    blocks = paragraphs([" ".join(line) for line in lines])
    text = "".join(f" \n = Part {n} = \n \n = = Its history = = \n \n {block} \n" for n, block in enumerate(blocks))
    found, facts = read_with_facts(tmp_path, text)
    assert (found, facts["headings"]) == (lines, 30)


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("\n".join("<br /><br />".join(LINES[at : at + 3]) for at in range(0, 120, 3)), {"tags": 160}),
        (
            "".join(f'<doc id="1" title="A &amp; B">\nA & B\n\n{block}\n</doc>\n' for block in paragraphs(LINES)),
            {"tags": 40, "headings": 20},
        ),
        ("".join(f"{block}\n<|endoftext|>\n" for block in paragraphs(LINES)), {"markers": 20}),
        ("\n".join(line.replace("The ", "<i>The</i> ").replace('"', "&quot;") for line in LINES), {}),
    ],
    ids=["line breaks", "articles", "stories", "emphasis and entities"],
)
def test_markup(tmp_path, text, counts):
    found, facts = read_with_facts(tmp_path, text)
    assert found == EXPECTED
    assert counts.items() <= facts.items()


def test_a_web_page(tmp_path):
    head = "<html><head><title>A page</title><style>\np { color: red }\n</style></head>\n<body><article>\n"
    text = head + "".join(f"<p>{line}</p><script>go()</script>\n" for line in LINES) + "</article></body></html>"
    assert read(tmp_path, text, "page.html") == EXPECTED
    assert len(read(tmp_path, "\n".join(["The <title> is never closed.", *LINES]))) == 121


def test_tokenised_lines_with_a_stop_inside_stay_whole(tmp_path):
    lines = ["mr . ashby sold the gate .", "`` oh ! '' said she ."] * 20
    assert read(tmp_path, "\n".join(lines)) == [line.split() for line in lines]
    assert read(tmp_path, " ".join(lines), layout="paragraphs") == [line.split() for line in lines]


def test_what_only_looks_like_markup_stays(tmp_path):
    line = "the <unk> rose if a < b and c > d or x = y , so press <a>"
    assert read(tmp_path, line) == [line.split()]
    assert read(tmp_path, "one <br> two", markup="keep") == [["one", "<br>", "two"]]


def test_a_downloaded_book_is_read_once(tmp_path):
    (tmp_path / "book").mkdir()
    files = {"book.txt": "\n".join(LINES), "book.html": "<p>Not again.</p>", "metadata.yaml": "title: A book"}
    for name, text in files.items():
        (tmp_path / "book" / name).write_text(text, "utf-8")
    facts = prepare(tmp_path, source=f"{tmp_path}/book", deduplicate=False).facts
    assert facts["sentences"] == 120
    assert [file["file"].rsplit("/")[-1] for file in facts["skipped"]] == ["book.html", "metadata.yaml"]


def test_a_title_after_a_dash_ends_no_sentence(tmp_path):
    found = read(tmp_path, "They all stared--Mrs. Ashby most of all. Then they left.", layout="prose")
    assert [len(words) for words in found] == [10, 4]
