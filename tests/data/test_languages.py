import pytest
from texts import prepare, read, sentences, text_of

from exposure_bias.data import languages
from exposure_bias.data.archives import read_lines
from exposure_bias.data.corpus import Corpus
from exposure_bias.data.settings import ReadSettings
from exposure_bias.data.tokens import words_as_in
from exposure_bias.data.vocabulary import UNKNOWN

HINDI = ["बच्चा दूध पीता है", "माँ बाज़ार जाती है", "आज बहुत ठंड है"] * 20
CZECH = "Včera večer řekl rybář, že člun už čeká u břehu.\nDěti přišly pozdě, protože pršelo a foukal vítr.\n"


def test_chinese_has_a_token_for_each_character(tmp_path):
    text = "我们明天去北京。他有20本书\uff0c都很新。\n" * 30
    expected = [[*"我们明天去北京。"], ["他", "有", "20", *"本书\uff0c都很新。"]]
    assert read(tmp_path, text, language="zh") == expected * 30


def test_segmented_chinese_keeps_its_words(tmp_path):
    assert read(tmp_path, "我们 明天 去 北京 。\n" * 30, language="zh")[0] == ["我们", "明天", "去", "北京", "。"]


def test_a_zero_width_space_parts_thai_words(tmp_path):
    assert read(tmp_path, "ฉัน\u200bกิน\u200bข้าว\n" * 30, language="th") == [["ฉัน", "กิน", "ข้าว"]] * 30


@pytest.mark.parametrize("on_a_line", [1, 6])
def test_the_danda_ends_a_sentence_and_stands_apart(tmp_path, on_a_line):
    lines = (" ".join(f"{line}।" for line in HINDI[at : at + on_a_line]) for at in range(0, 60, on_a_line))
    assert read(tmp_path, "\n".join(lines), language="hi") == [[*line.split(), "।"] for line in HINDI]


def test_turkish_capitals(tmp_path):
    assert read(tmp_path, "İki iki Il\u0131k .", language="tr") == [["iki", "iki", "\u0131l\u0131k", "."]]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(CZECH, "cp1250"), ("Вчера вечером рыбак сказал, что лодка уже ждёт.\n", "cp1251")],
    ids=["czech", "russian"],
)
def test_other_code_pages(tmp_path, text, encoding):
    assert read(tmp_path, (text * 20).encode(encoding), encoding=encoding) == read(tmp_path, text * 20)


def test_language_codes():
    codes = [languages.code_of(ReadSettings(language=name).language) for name in ("DE", "de-DE", "deu", "no")]
    assert codes == ["de", "de", "de", "no"]
    with pytest.raises(ValueError, match="'klingon' is not a language code"):
        ReadSettings(language="klingon")


def test_a_model_reads_its_input_as_its_corpus_was_read(tmp_path):
    (tmp_path / "a.txt").write_text("".join(f"他有{number}本书。\n" for number in range(20)) * 5, "utf-8")
    corpus = prepare(tmp_path, source=f"{tmp_path}/a.txt", language="zh-CN", deduplicate=False)
    assert words_as_in(corpus.facts["text"], "他有书。") == [*"他有书。"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("one\rtwo\nthree\n\nfour\n", ["one two", "three", "", "four"]),
        ("one\rtwo\r\nthree\r\n", ["one two", "three"]),
        ("one\rtwo\rthree\r", ["one", "two", "three"]),
        ("one\u2028two\x85\nthree\n", ["one\u2028two\x85", "three"]),
    ],
)
def test_aligned_files_keep_their_lines(tmp_path, content, expected):
    (tmp_path / "side").write_bytes(content.encode())
    assert read_lines(tmp_path / "side") == expected


def test_subwords_are_learnt_from_the_training_split_and_lose_nothing(tmp_path):
    train, held_out = sentences(200), ["Ελληνικά, 中文 and zyzzyvas!", "Zyzzyvas <unk> </s> zyzzyvas, zyzzyvas."]
    for name, lines in {"train": train, "other": held_out}.items():
        (tmp_path / name).write_text("\n".join(lines), "utf-8")
    source = {"train": f"{tmp_path}/train", "test": f"{tmp_path}/other"}
    corpus, again = (prepare(tmp_path, source=source, subwords=True, vocabulary=400) for _ in range(2))
    assert len(corpus.vocabulary.words) == 400
    assert not any("zz" in word for word in corpus.vocabulary.words)
    assert UNKNOWN not in corpus.splits["test"].ids
    assert {corpus.vocabulary.text(ids) for ids in corpus.splits["test"]} == {line.lower() for line in held_out}
    assert text_of(corpus) == text_of(again)

    (tmp_path / "copy").mkdir()
    corpus.save(tmp_path / "copy")
    assert Corpus.load(tmp_path / "copy").vocabulary.split(train[0]) == corpus.vocabulary.split(train[0])
