"""A pretrained model through our jobs, against the transformers library itself."""

import json

import pytest
import torch
import transformers
from pretrained_models import fetched, save_encoder_decoder, save_model
from pydantic import ValidationError
from reference import random_sentences, step_of
from texts import paragraphs, run_jobs, sentences
from tokenizers import Tokenizer, models, pre_tokenizers

import exposure_bias
from exposure_bias.base.errors import UserError
from exposure_bias.commands.bench.pretrained import against_plain
from exposure_bias.data.corpus import Corpus, Sentences
from exposure_bias.data.subwords import Symbols
from exposure_bias.modeling.kernels.output import Output
from exposure_bias.modeling.models.build import build_model
from exposure_bias.modeling.models.settings import ModelSettings
from exposure_bias.modeling.training.precision import keep_float32_if_needed
from exposure_bias.stages.questions import Settings, Study

TEXTS = [*paragraphs(sentences(240))[:39], "A \u201ccurly\u201d <|endoftext|> Text."]
ROWS = {"stock": {"method": "none"}, "lm": {"method": "likelihood"}, "drop": {"method": "word_dropout", "keep": 0.5}}


def study_of(folder, model, revision=None, **sections):
    (folder / "text.txt").write_text("\n".join(TEXTS), "utf-8")
    corpus = {"source": str(folder / "text.txt"), "layout": "lines", "max_tokens": 200, "valid": 2, "test": 2}
    settings = {
        "corpus": corpus | {"markup": "keep"},
        "model": {"pretrained": str(model), "revision": revision},
        "training": {"max_epochs": 1, "learning_rate": 0.01},
    }
    return Study(Settings.model_validate(settings | {"seeds": [1, 2], "rows": ROWS} | sections))


def trained(folder, study, key):
    return run_jobs(folder, study, study.train(study.settings.rows[key], 1))


@pytest.mark.parametrize(
    ("family", "config"), [("gpt2", {}), ("llama", {}), ("granite", {"logits_scaling": 4.0})], ids=str
)
@pytest.mark.parametrize("key", ["stock", "drop"])
def test_scores_and_greedy_text_equal_those_of_transformers(tmp_path, family, config, key):
    source = save_model(tmp_path / "model", family, max_position_embeddings=400, **config)
    run = trained(tmp_path, study_of(tmp_path, source), key)
    ours = exposure_bias.load(run)
    opened = source if key == "stock" else run
    theirs = transformers.AutoModelForCausalLM.from_pretrained(opened).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(opened)
    start, end = theirs.config.bos_token_id, theirs.config.eos_token_id

    for text, score in zip(TEXTS[:3], ours.score(TEXTS[:3]), strict=True):
        ids = torch.tensor([[start, *tokenizer(text, add_special_tokens=False).input_ids, end]])
        assert (score.text, score.tokens, score.unknown) == (text, ids.shape[1] - 1, 0)
        assert score.nll == pytest.approx(theirs(input_ids=ids, labels=ids).loss.item() * score.tokens, rel=1e-5)

    prompt = torch.tensor([[start, *tokenizer("The pilot", add_special_tokens=False).input_ids]])
    ids = theirs.generate(prompt, max_new_tokens=20, do_sample=False, pad_token_id=end)[0, 1:]
    assert ours.sample(1, temperature=0, prefix="The pilot", max_tokens=20) == [tokenizer.decode(ids[ids != end])]
    original = transformers.AutoModelForCausalLM.from_pretrained(source).get_input_embeddings().weight
    assert theirs.get_input_embeddings().weight.equal(original) == (key == "stock")


def test_the_text_is_tokenised_as_written_and_split_as_for_any_other_row(tmp_path):
    study = study_of(tmp_path, save_model(tmp_path / "model", max_position_embeddings=400))
    materials = study.materials(study.settings.rows["lm"], needs_vectors=True)
    tokens, words = (
        Corpus.load(run_jobs(tmp_path, study, job))
        for job in (materials["corpus"], study.corpus(study.settings.corpus))
    )
    written = {name: list(map(tokens.vocabulary.text, split)) for name, split in tokens.splits.items()}
    assert sorted(text for texts in written.values() for text in texts) == sorted(TEXTS)
    letters = (
        ["".join(filter(str.isalpha, text.lower())) for text in texts]
        for texts in (written["train"], map(words.vocabulary.text, words.splits["train"]))
    )
    assert next(letters) == next(letters)
    assert (
        json.loads((run_jobs(tmp_path, study, materials["vectors"]) / "vectors.json").read_text())["dimensions"] == 16
    )


def test_a_models_content_names_its_runs_and_an_untrained_row_is_one_run(tmp_path):
    def folders(model):
        study = study_of(tmp_path, model)
        return [study.train(study.settings.rows[key], seed).folder for key in ("stock", "lm") for seed in (1, 2)]

    first = folders(save_model(tmp_path / "a"))
    assert len(set(first)) == 3
    assert folders((tmp_path / "a").rename(tmp_path / "b")) == first
    assert not set(folders(save_model(tmp_path / "b", seed=1))) & set(first)
    hub = [study_of(tmp_path, "some/name"), study_of(tmp_path, "some/name", revision="v2")]
    assert len({study.train(study.settings.rows["lm"], 1).folder for study in hub}) == 2


def test_what_cannot_work_is_refused(tmp_path, monkeypatch):
    source = save_model(tmp_path / "short", max_position_embeddings=30)
    with pytest.raises(UserError, match=r"reads at most 30\. Lower `corpus\.max_tokens`"):
        trained(tmp_path, study_of(tmp_path, source), "stock")
    with pytest.raises(ValidationError, match="a pretrained model cannot be latent"):
        study_of(tmp_path, source, rows={"vae": {"method": "likelihood", "latent": True}})
    with pytest.raises(ValidationError, match=r"needs `model\.pretrained`"):
        study_of(tmp_path, source, rows={"stock": {"method": "none", "model": {"kind": "gru"}}})
    with pytest.raises(UserError, match="not a linear function"):
        fetched(save_model(tmp_path / "capped", "gemma2", final_logit_softcapping=1.0, head_dim=8), tmp_path / "out")
    with pytest.raises(UserError, match="is not causal"):
        fetched(save_model(tmp_path / "masked", "bert"), tmp_path / "out")
    with pytest.raises(UserError, match=r"is an encoder-decoder.*`corpus\.task: pairs`"):
        fetched(save_encoder_decoder(tmp_path / "t5", "t5"), tmp_path / "out")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match=r"could not load 'nobody/nothing' .*Check the name and the network"):
        trained(tmp_path, study_of(tmp_path, "nobody/nothing"), "stock")


def test_bfloat16_copes_with_logits_that_share_a_large_offset():
    torch.manual_seed(0)
    layer, states, targets = torch.nn.Linear(16, 50, bias=False), torch.randn(40, 16) + 2, torch.randint(50, (40,))
    layer.weight.data -= 5
    output = Output.sharing(layer)
    output.precision = torch.bfloat16
    losses = output.loss(states, targets), torch.nn.functional.cross_entropy(layer(states), targets, reduction="sum")
    got, wanted = (torch.autograd.grad(loss, layer.weight)[0] for loss in losses)
    assert (got - wanted).norm() < 0.01 * wanted.norm()


def opened(folder, dropout=0):
    return build_model(0, 0, ModelSettings(kind="transformer", dropout=dropout), False, folder)


OTHERS = {
    "openai-gpt": {},
    "rwkv": {"num_hidden_layers": 2, "attention_hidden_size": 16},
    "mamba": {"state_size": 2},
    "opt": {"word_embed_proj_dim": 16, "ffn_dim": 16, "pad_token_id": 1},
    "gpt_neo": {"attention_types": [[["global"], 1]], "resid_dropout": 0, "embed_dropout": 0, "attention_dropout": 0},
}


@pytest.mark.slow
@pytest.mark.parametrize("family", OTHERS)
def test_another_family_is_refused_at_once_or_has_the_librarys_gradients_and_dropout(tmp_path, family):
    source = save_model(tmp_path / "model", family, **OTHERS[family])
    if family in ("openai-gpt", "rwkv"):
        with pytest.raises(UserError, match="does not write step by step"):
            fetched(source, tmp_path / "out")
        return
    model = opened(folder := fetched(source, tmp_path / "out"))
    theirs, order = transformers.AutoModelForCausalLM.from_pretrained(source).eval(), Symbols.load(folder).order()
    words = [1, order.index(1), order.index(0), 7]
    step = step_of(model, [words])[1]
    step.loss(step.gold, step.gold).total.backward()
    ids = torch.tensor([[theirs.config.bos_token_id, *(order[word] for word in (*words, 0))]])
    (5 * theirs(input_ids=ids, labels=ids).loss).backward()
    torch.testing.assert_close(
        model.decoder.embeddings().grad, theirs.get_input_embeddings().weight.grad[order], rtol=1e-3, atol=1e-4
    )
    if family == "mamba":
        with pytest.raises(UserError, match="has no dropout"):
            opened(folder, 0.3)
    else:
        step = step_of(opened(folder, 0.3), [words])[1]
        assert not step.states(step.gold).equal(step.states(step.gold))


@pytest.mark.parametrize(("offset", "expected"), [(0, torch.bfloat16), (3000, torch.float32)])
def test_auto_keeps_float32_where_bfloat16_ruins_the_gradient(tmp_path, caplog, offset, expected):
    """Large keys, as Pythia has, leave bfloat16 no digits for the differences between them."""
    model = opened(fetched(save_model(tmp_path / "model"), tmp_path / "out"))
    model.decoder.body.h[0].attn.c_attn.bias.data[16:32] += offset
    model.decoder.output.precision = torch.bfloat16
    keep_float32_if_needed(model, Sentences.of(random_sentences(9, 300, 20)))
    assert (model.decoder.output.precision, "training in float32" in caplog.text) == (expected, bool(offset))


def test_the_benchmark_times_both_loops(tmp_path):
    result = against_plain(str(save_model(tmp_path)), torch.device("cpu"), "bfloat16", rounds=1)
    assert result["speed_over_plain"] == result["tokens_per_second"]["LM"] / result["tokens_per_second"]["plain"]


def test_a_tokeniser_that_does_not_know_the_language_is_refused(tmp_path):
    model = save_model(tmp_path / "model", "llama")
    unknowing = Tokenizer(models.WordLevel({"<|endoftext|>": 0, "<s>": 1, "<unk>": 2, "chien": 3}, unk_token="<unk>"))
    unknowing.pre_tokenizer = pre_tokenizers.Whitespace()
    unknowing.save(str(model / "tokenizer.json"))
    with pytest.raises(UserError, match=r"100% of the test tokens.*model\.pretrained"):
        trained(tmp_path, study_of(tmp_path, model), "stock")
