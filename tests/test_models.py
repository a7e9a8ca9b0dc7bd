"""Trained models through the command line and `exposure_bias.load`."""

import io
import json
import math
from collections import Counter

import pytest
import torch
from reference import random_model, sentence_nll
from reference_pairs import pair_model, score_of
from texts import prepare, sentences

import exposure_bias
from exposure_bias.commands.cli import main
from exposure_bias.data.vocabulary import Vocabulary
from exposure_bias.modeling.models.trained import Trained

WORDS = Vocabulary(["the", "café", "is", "n't", "."])
TEXT = {"tokenize": True, "lowercase": True, "max_tokens": 5}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, latent in (("det", False), ("latent", True)):
        Trained(random_model(latent=latent, scale=6), WORDS, TEXT, 1).save(tmp_path / name)
    for name, task, raw in (("system", "ordering", True), ("pairs", "pairs", False)):
        text = TEXT | {"task": task, "input": TEXT, "slack": 10, "language": "en"}
        Trained(pair_model("lstm", 7).float(), WORDS, text, 1, WORDS, raw).save(tmp_path / name)

    def call(command, given=b""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(given)))
        main(command.split())
        output = capsys.readouterr().out
        return json.loads(output) if "--json" in command else output.splitlines()

    return call


def test_a_model_of_subwords_writes_whole_words(tmp_path):
    (tmp_path / "text").write_text("\n".join(sentences(100)), "utf-8")
    corpus = prepare(tmp_path, source=f"{tmp_path}/text", subwords=True, vocabulary=500)
    model = random_model(len(corpus.vocabulary), latent=True)
    model.decoder.output.bias.data[corpus.vocabulary.encode(corpus.vocabulary.split(" the"))] = 99
    Trained(model, corpus.vocabulary, corpus.facts["text"], 1).save(tmp_path / "run")
    loaded = exposure_bias.load(str(tmp_path / "run"))
    assert {word for text in loaded.sample(1) + loaded.reconstruct(["A gate."]) for word in text.split()} == {"the"}


def test_entropy_moves_with_the_temperature_flag(run):
    def entropy(temperature):
        counts = Counter(run(f"sample det -n 500 --max-tokens 1 --temperature {temperature}"))
        return -sum(count / 500 * math.log(count / 500) for count in counts.values())

    assert 0 == entropy(0) < entropy(0.3) < entropy(1) < entropy(5)


def test_sampling_is_seeded_and_matches_the_library(run):
    before = torch.get_rng_state()
    expected = exposure_bias.load("latent").sample(8, seed=3, top_k=4, top_p=0.9, prefix="Zebra")
    assert torch.get_rng_state().equal(before)
    assert all(text.startswith("zebra") for text in expected)
    command = "sample latent -n 8 --top-k 4 --top-p 0.9 --prefix Zebra --json --seed"
    assert [line["text"] for line in run(f"{command} 3")] == expected != [line["text"] for line in run(f"{command} 4")]


def test_scoring_tokenises_as_training_did(run, tmp_path):
    text = "The café isn\u2019t open.\r\n\r\n"
    (tmp_path / "in.txt").write_bytes(text.encode("utf-16"))
    [score] = run("score det --json", text.encode())
    assert [score] == run("score det --json in.txt")
    assert (score["text"], score["tokens"], score["unknown"]) == ("the café is n't open .", 7, 1)
    assert score["nll"] == pytest.approx(sentence_nll(random_model(scale=6), [2, 3, 4, 5, 1, 6], torch.zeros(3)).item())


def test_a_stray_carriage_return_adds_no_result(run):
    assert len(run("score det --json", b"the\rcafe\nis open\n")) == 2


def test_a_score_does_not_depend_on_its_neighbours(run):
    model = exposure_bias.load("latent")
    assert model.score("the café")[0].nll == pytest.approx(model.score(["is", "the café"])[1].nll)
    assert model.score([]) == model.reconstruct([]) == []


def test_interpolation_runs_from_one_reconstruction_to_the_other(run):
    given = b"the the the\nis .\n"
    path = run("interpolate latent --steps 4", given)
    assert len(path) == 4
    assert [path[0], path[-1]] == run("reconstruct latent", given)


def test_decoding_returns_each_lines_own_words(run):
    outputs = run("decode system --beam 3", b"is Zebra the yak the\n\nis\n")
    assert [sorted(line.split()) for line in outputs] == [["is", "the", "the", "yak", "zebra"], [], ["is"]]


def test_an_output_is_scored_given_its_input(run, tmp_path):
    (tmp_path / "inputs").write_text("The café.\nis\n", "utf-8")
    scores = run("score pairs --json", "The café.\tis the\nis\tis the\n".encode())
    assert scores == run("score pairs --json --inputs inputs", b"is the\nis the\n")
    expected = [-score_of(pair_model("lstm", 7).eval(), given, [4, 2, 0]) for given in ([2, 3, 6], [4])]
    assert [score["nll"] for score in scores] == pytest.approx(expected, rel=1e-5)
    greedy = run("decode pairs --beam 1 --max-tokens 14", b"is")
    assert run("sample pairs -n 1 --temperature 0 --max-tokens 14 --input is") == greedy


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("reconstruct det", "deterministic"),
        ("interpolate latent", "two lines of input, not 0"),
        ("sample nothing", "not a folder with a model.pt"),
        ("sample system", "no probabilities. Use `decode`"),
        ("decode det", "plain text, and reads no input"),
        ("sample pairs", "needs an input"),
        ("sample det -n 0", "count must be at least 1"),
        ("sample det -n 10000000000", "count must be at most 10,000,000"),
        ("decode system --beam 1000000000", "beam must be .* at most 10,000"),
        ("score det absent.txt", "absent.txt"),
        ("run", "no Snakefile here"),
        ("prune", "Cannot read params.yaml"),
    ],
)
def test_faults(run, command, message):
    with pytest.raises(SystemExit, match=message):
        run(command)
