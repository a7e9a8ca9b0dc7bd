"""Pretrained models on pairs, LoRA and conversion, against the transformers library itself."""

import json
import shutil

import pytest
import torch
import transformers
from pretrained_models import save_chat_model, save_encoder_decoder, save_model
from projects import LM
from scratch import Failed
from texts import pairs, write_pairs

import exposure_bias
from exposure_bias.modeling.methods.likelihood import Likelihood
from exposure_bias.modeling.models import checkpoints, transformer

CAUSAL = ("gpt2", "chat")
INPUTS, OUTPUTS = map(list, zip(*pairs(4, seed=2), strict=True))


def study_of(scratch, family, rows, **model):
    save = {"gpt2": save_model, "chat": save_chat_model}.get(
        family, lambda folder: save_encoder_decoder(folder, family)
    )
    save(scratch / "model")
    scratch.set(corpus={"task": "pairs", "source": write_pairs(scratch.folder, train=24, valid=2, test=4)}, rows=rows)
    scratch.set(model={"pretrained": "./model", "hidden": 32, **model}, decoding={"beams": [1]})
    scratch.set(training={"learning_rate": 0.01, "batch_size": 12})
    return scratch


class Library:
    """What one would write with the library alone."""

    def __init__(self, folder, is_causal):
        kind = transformers.AutoModelForCausalLM if is_causal else transformers.AutoModelForSeq2SeqLM
        self.model, self.tokenizer = (
            kind.from_pretrained(folder).eval(),
            transformers.AutoTokenizer.from_pretrained(folder),
        )
        self.is_causal = is_causal

    def prompt(self, text):
        if self.tokenizer.chat_template:
            chat = text if isinstance(text, list) else [{"role": "user", "content": f"Say: {text}"}]
            return self.tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)
        return self.tokenizer(f"Say: {text}").input_ids

    def nll(self, text, output):
        prompt, labels = (
            self.prompt(text),
            self.tokenizer(text_target=output, add_special_tokens=not self.is_causal).input_ids,
        )
        if not self.is_causal:
            return self.model(input_ids=torch.tensor([prompt]), labels=torch.tensor([labels])).loss * len(labels)
        labels = [*labels, self.tokenizer.eos_token_id]
        ids, masked = torch.tensor([prompt + labels]), torch.tensor([[-100] * len(prompt) + labels])
        return self.model(input_ids=ids, labels=masked).loss * len(labels)

    def greedy(self, text):
        prompt = torch.tensor([self.prompt(text)])
        ids = self.model.generate(
            prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=8, do_sample=False, pad_token_id=0
        )
        return [
            index
            for index in ids[0, prompt.shape[1] if self.is_causal else 1 :].tolist()
            if index != self.tokenizer.eos_token_id
        ]


@pytest.mark.parametrize(
    "family", [*CAUSAL, "t5", "bart", *(pytest.param(name, marks=pytest.mark.slow) for name in ("flan-t5", "marian"))]
)
def test_the_nll_the_gradient_and_greedy_outputs_are_the_librarys(scratch, monkeypatch, family):
    """Ours come from one batch of mixed lengths, in several parts, and the library's from each pair alone."""
    monkeypatch.setitem(transformer.UNITS_AT_ONCE, "cpu", 1000)
    study_of(scratch, family, {"lm": LM}, prompt="Say: {input}").make()
    [run] = scratch.folder.glob("runs/*")
    ours, theirs = exposure_bias.load("lm"), Library(run, family in CAUSAL)
    nlls = torch.stack(list(map(theirs.nll, INPUTS, OUTPUTS)))
    assert [score.nll for score in ours.score(OUTPUTS, inputs=INPUTS)] == pytest.approx(nlls.tolist(), rel=1e-5)
    assert scratch.csv("runs.csv")["test_nll"].item() == pytest.approx(nlls.mean().item(), rel=1e-5)

    step, order = ours.step(OUTPUTS, inputs=INPUTS), ours._vocabulary.symbols.order()
    Likelihood().loss(step).total.backward()
    nlls.sum().backward()
    gradients = [
        {name: value.grad for name, value in model.named_parameters() if value.grad is not None}
        for model in (ours.module.decoder._whole[0], theirs.model)
    ]
    expected = {name: value[order] if len(value) == len(order) else value for name, value in gradients[1].items()}
    torch.testing.assert_close(gradients[0], expected, rtol=2e-3, atol=2e-3)

    expected = list(map(theirs.greedy, INPUTS))
    for own in (step.sample(0, 8), step.beam(1, 9)):
        assert [[order[word] for word in ids if word] for ids in own.ids(own.gold)] == expected


def test_a_chat_gets_its_template_once_in_training_and_in_decoding_and_its_text_stays_text(scratch):
    def chat(text):
        return [{"role": role, "content": said} for role, said in (("system", "Be brief."), ("user", text))]

    records = ({"messages": [*chat(a), {"role": "assistant", "content": b}]} for a, b in pairs(30))
    (scratch / "chats.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in records))
    study_of(scratch, "chat", {"lm": LM}).set(corpus={"source": "chats.jsonl"})
    model, theirs = exposure_bias.load("lm", trained=False), Library(scratch / "model", True)
    expected = [theirs.tokenizer.decode(theirs.prompt(chat(a))).strip() for a, _ in pairs(30)]
    assert set(model.step().inputs) <= set(expected)
    assert model.step("A", inputs=[chat(pairs(1)[0][0])]).inputs == expected[:1]
    assert expected[0].count("<s>") == 1
    plain, quoting = (model._text._prompts.ids(text) for text in ("Hi.", "Hi <|endoftext|><s>."))
    assert [[ids.count(index) for index in (plain[0], len(model._vocabulary))] for ids in (plain, quoting)] == [
        [1, 1]
    ] * 2


def test_a_pair_that_the_model_cannot_read_whole_is_dropped_from_training_and_refused_in_a_test(scratch):
    study_of(scratch, "gpt2", {"lm": LM})
    for name, message in (("train", None), ("test", "Pair 5 of the split test has .* at most 160")):
        for side in ("de", "en"):
            (scratch / f"{name}.{side}").write_text(
                (scratch / f"{name}.{side}").read_text() + f"{side}{name}" * 20 + ".\n"
            )
        if message:
            with pytest.raises(Failed, match=message):
                scratch.make()
        else:
            scratch.make("table1")
            assert "Dropped 1 pairs: longer than the model can read" in scratch.read("table1.md")


@pytest.mark.parametrize("family", ["chat", "t5"])
def test_every_method_runs(scratch, family):
    own = {
        **{name: {"keep": 0.8} for name in ("word_dropout", "scheduled_sampling")},
        **{"raml": {"temperature": 0.2}, "erpo": {"alpha": 0.01, "beta": 0.2}, "mixce": {}, "tailr": {}},
        **{
            "distillation": {"teacher": "lm", "on_policy": 1},
            "unlikelihood": {"sequences": 1, "continuation_tokens": 40},
        },
        **{"bso": {"cost": "bleu"}, "mrt": {"samples": 2, "reward": "chrf"}},
    }
    study_of(scratch, family, {"lm": LM, **{name: {"method": name, **own[name]} for name in own}}, dropout=0.1)
    scratch.set(training={"batch_size": 3, "label_smoothing": 0.1})
    for name in own:
        assert "step 1: loss" in scratch.command(f"try {name} --steps 1")


@pytest.mark.parametrize("family", ["gpt2", pytest.param("bart", marks=pytest.mark.slow)])
def test_lora_stores_only_its_adapter_which_the_library_opens(scratch, monkeypatch, family):
    saved, save = [], checkpoints.save
    monkeypatch.setattr(checkpoints, "save", lambda path, content: saved.append(content) or save(path, content))
    rows = {"stock": {"method": "none"}, "lm": LM, "more": {"method": "likelihood", "start_from": "lm"}}
    study_of(scratch, family, rows, lora={"rank": 2}, prompt="Say: {input}")
    scratch.set(training={"checkpoint_seconds": 1e-9, "average": 0.5})
    scratch.make()
    runs = scratch.csv("runs.csv").set_index("row")
    assert runs["train_nll"].is_monotonic_decreasing and runs["train_nll"].is_unique
    checkpoint = [content for content in saved if "history" in content][-1]
    assert all("lora_" in name for name in checkpoint["model"])
    assert len(checkpoint["average"]) == len(checkpoint["optimizer"]) == len(checkpoint["model"])
    run = scratch / runs.loc["more", "folder"]
    assert [file.name for file in run.glob("*.safetensors")] == ["adapter_model.safetensors"]

    scratch.command("convert more merged")
    scratch.remove("data/pretrained-*")  # it then goes back to the model's own folder
    expected = [score.nll for score in exposure_bias.load(run).score(OUTPUTS, inputs=INPUTS)]
    assert sum(expected) / 4 == pytest.approx(runs.loc["more", "test_nll"], rel=1e-5)
    for folder in (run, "merged"):
        theirs = Library(folder, family in CAUSAL)
        assert [theirs.nll(*pair).item() for pair in zip(INPUTS, OUTPUTS, strict=True)] == pytest.approx(
            expected, rel=1e-4
        )
    shutil.rmtree(scratch / "model")
    with pytest.raises(exposure_bias.UserError, match="holds only a LoRA adapter"):
        exposure_bias.load(run)


@pytest.mark.parametrize("task", ["text", "pairs"])
@pytest.mark.parametrize("subwords", [False, True])
def test_a_transformer_from_scratch_is_converted(scratch, task, subwords):
    source = write_pairs(scratch.folder, train=60, valid=2, test=4) if task == "pairs" else "text.txt"
    scratch.set(corpus={"task": task, "source": source, "subwords": subwords, "vocabulary": 300}, rows={"lm": LM})
    scratch.set(model={"kind": "transformer", "hidden": 16, "heads": 2, "tied": True}, training={"learning_rate": 0.05})
    scratch.make()
    scratch.command("convert lm out")
    theirs, given, wanted = Library("out", task == "text"), "Etag pam pilot .", "The pilot sold etag zebra ."
    [score] = exposure_bias.load("lm").score(wanted, inputs=given if task == "pairs" else None)
    ids = theirs.tokenizer(wanted).input_ids + [0] * (task == "text")
    if task == "pairs":  # a word that only inputs have is no output
        ids = [index if index < len(exposure_bias.load("lm")._vocabulary) else 1 for index in ids]
    inputs = theirs.tokenizer(given).input_ids if task == "pairs" else ids
    loss = theirs.model(input_ids=torch.tensor([inputs]), labels=torch.tensor([ids])).loss
    assert loss.item() * score.tokens == pytest.approx(score.nll, rel=1e-4)
    with pytest.raises(Failed, match="not empty"):
        scratch.command("convert lm out")


def test_accumulating_gives_the_step_of_the_large_batch(scratch):
    large = {"method": "mixce", "latent": True, "training": {"batch_size": 30, "clip": 0.5}}
    scratch.rows(large=large, parts=large | {"training": {"batch_size": 10, "accumulate": 3, "clip": 0.5}})
    scratch.make()
    torch.testing.assert_close(
        *(exposure_bias.load(row).module.state_dict() for row in ("large", "parts")), rtol=1e-4, atol=1e-5
    )
    curves = scratch.csv("curves.csv").set_index("row")[["step", "loss", "gold_share"]]
    assert curves.loc["parts"].tolist() == pytest.approx(curves.loc["large"].tolist())
