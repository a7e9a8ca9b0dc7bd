"""Pretrained models with habits of their own: we follow the transformers library, or refuse them."""

import json
import shutil

import pytest
import torch
import transformers
from pretrained_models import fetched, save_chat_model, save_encoder_decoder, save_model, save_multilingual
from projects import LM
from scratch import Failed
from stand_in import DEVICE, stand_in
from texts import pairs, write_pairs

import exposure_bias
from exposure_bias.base.errors import UserError
from exposure_bias.data.prompts import Prompts
from exposure_bias.data.subwords import Subwords, Symbols
from exposure_bias.modeling.methods.bso import BSO
from exposure_bias.modeling.models import pretrained, transformer

INPUTS, OUTPUTS = map(list, zip(*pairs(3, seed=2), strict=True))
TURNS = (
    "{% for turn in messages %}{{ turn.role }}: TEXT{% endfor %}{% if add_generation_prompt %}assistant: {% endif %}"
)


def loaded(scratch, model=None, **corpus):
    source = write_pairs(scratch.folder, train=24, valid=2, test=2)
    scratch.set(corpus={"task": "pairs", "source": source, **corpus}, rows={"lm": LM})
    scratch.set(model={"pretrained": "./model", **(model or {})})
    return exposure_bias.load("lm", trained=False)


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def with_template(folder, text):
    (folder / "chat_template.jinja").write_text(TURNS.replace("TEXT", text))
    return transformers.AutoTokenizer.from_pretrained(folder)


def drawn_by(model, inputs):
    """In the model's own ids and without the end: what greedy sampling writes, which a beam of 1 must write too."""
    step, order = model.step(inputs, inputs=inputs), model._vocabulary.symbols.order()
    sampled, searched = (
        [[order[word] for word in ids if word] for ids in own.ids(own.gold)]
        for own in (step.sample(0, 8), step.beam(1, 9))
    )
    assert sampled == searched
    return sampled


def test_an_answer_ends_with_the_templates_token_and_decoding_stops_at_every_end(scratch):
    tokenizer = with_template(save_chat_model(scratch / "model"), "{{ turn.content }}<unk>\n")
    theirs = transformers.AutoModelForCausalLM.from_pretrained(scratch / "model").eval()
    chat = [{"role": "user", "content": INPUTS[0]}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)
    greedy = theirs.generate(torch.tensor([prompt]), max_new_tokens=4, do_sample=False)[0, len(prompt) :].tolist()
    edit(scratch / "model/generation_config.json", eos_token_id=[tokenizer.eos_token_id, greedy[3]])
    ours = loaded(scratch)

    answer = [*tokenizer(OUTPUTS[0], add_special_tokens=False).input_ids, tokenizer.unk_token_id]
    loss = theirs(input_ids=torch.tensor([prompt + answer]), labels=torch.tensor([[-100] * len(prompt) + answer])).loss
    assert ours.score(OUTPUTS[0], inputs=INPUTS[0])[0].nll == pytest.approx(loss.item() * len(answer), rel=1e-5)
    assert drawn_by(ours, INPUTS[:1]) == [greedy[: greedy.index(greedy[3])]]
    ours.save("saved")
    assert tokenizer.unk_token_id in transformers.GenerationConfig.from_pretrained("saved").eos_token_id


def test_the_prompt_is_what_the_template_puts_before_the_answer_on_any_day(tmp_path):
    thinking = "{% if loop.last and turn.role == 'assistant' %}<think></think>{% endif %}"
    text = (
        "{% if loop.first %}{{ strftime_now('%d %b %Y') }} {% endif %}" + thinking + "{{ turn.content }}{{ eos_token }}"
    )
    with_template(save_chat_model(tmp_path / "model"), text)
    vocabulary = Subwords.load(fetched(tmp_path / "model", tmp_path / "out", for_pairs=True))
    prompt = vocabulary.text(Prompts(vocabulary, None, True).ids("Hi."))
    assert prompt == "user: 26 Jul 2024 Hi.<|endoftext|>assistant: <think></think>"


def test_a_forced_first_token_and_banned_ones_are_followed(scratch):
    folder = save_encoder_decoder(scratch / "model", "bart")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    def of_library():
        theirs = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
        given = (tokenizer(text, return_tensors="pt") for text in INPUTS)
        return [theirs.generate(**each, max_new_tokens=8)[0, 1:].tolist() for each in given]

    unforced = of_library()
    edit(folder / "generation_config.json", forced_bos_token_id=tokenizer.bos_token_id)
    edit(folder / "generation_config.json", bad_words_ids=[[of_library()[0][1]]])
    assert drawn_by(loaded(scratch), INPUTS) == of_library() != unforced


def test_a_model_whose_text_or_logits_we_would_get_wrong_is_refused(tmp_path, monkeypatch):
    folder = save_encoder_decoder(tmp_path / "model", "t5")
    fetched(folder, tmp_path / "plain", for_pairs=True)
    biased = shutil.copytree(folder, tmp_path / "biased")
    edit(biased / "generation_config.json", sequence_bias=[[[7], 1000.0]])
    with pytest.raises(UserError, match="Our greedy text for it differs"):
        fetched(biased, tmp_path / "out", for_pairs=True)

    ids = Prompts.ids
    monkeypatch.setattr(Prompts, "ids", lambda self, given: ids(self, given)[1:])
    with pytest.raises(UserError, match="Our logits for it differ"):
        fetched(folder, tmp_path / "out", for_pairs=True)


def test_a_multilingual_model_gets_the_studys_languages_its_own_ids_and_no_layerdrop(scratch):
    folder = save_multilingual(scratch / "model")
    ours = loaded(scratch, input_language="fr", language="zh-TW")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, src_lang="fra_Latn", tgt_lang="zho_Hant")
    theirs = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).eval()
    given, wanted = "Le ? pilote.", "The ? pilot."  # the mark is an unknown word
    encoded = tokenizer(given, text_target=wanted, return_tensors="pt")
    assert (encoded.labels == tokenizer.unk_token_id).any()
    nll = theirs(**encoded).loss.item() * encoded.labels.shape[1]
    assert ours.score(wanted, inputs=given)[0].nll == pytest.approx(nll, rel=1e-5)
    first = tokenizer.convert_tokens_to_ids("zho_Hant")
    assert drawn_by(ours, [given]) == [
        theirs.generate(encoded.input_ids, forced_bos_token_id=first, max_new_tokens=8)[0, 1:].tolist()
    ]

    ours.module.train()
    step = ours.step()
    assert len({step.loss(step.gold, step.gold).total.item() for _ in range(8)}) == 1


@pytest.mark.parametrize(
    ("corpus", "message"),
    [({}, "marks the language of each side"), ({"input_language": "tlh"}, "has no single code for 'tlh'")],
)
def test_a_multilingual_model_is_refused_without_its_languages(scratch, caplog, corpus, message):
    save_multilingual(scratch / "model")
    with pytest.raises((Failed, UserError), match=message):
        loaded(scratch, **corpus)


def test_a_bias_that_has_been_on_a_gpu_is_saved_in_the_models_own_order(tmp_path):
    source = save_encoder_decoder(tmp_path / "model", "bart")
    folder = fetched(source, tmp_path / "fetched", for_pairs=True)
    decoder = pretrained.decoder_of(pretrained.opened(folder), Symbols.load(folder))
    with stand_in():
        decoder.to(DEVICE).export(tmp_path / "out")
    saved, original = (transformers.AutoModelForSeq2SeqLM.from_pretrained(each) for each in (tmp_path / "out", source))
    torch.testing.assert_close(saved.state_dict(), original.state_dict(), rtol=0, atol=0)


def test_with_texts_gives_the_tokenisers_ids(scratch):
    folder = save_model(scratch / "model")
    scratch.set(model={"pretrained": "./model"}, rows={"lm": LM})
    own = exposure_bias.load("lm", trained=False).step().with_texts(["No! I say"], [0])
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ids = torch.tensor([[tokenizer.eos_token_id, *tokenizer.encode("No! I say"), tokenizer.eos_token_id]])
    loss = transformers.AutoModelForCausalLM.from_pretrained(folder).eval()(input_ids=ids, labels=ids).loss
    assert own.log_probs(own.gold, own.gold).mean().item() == pytest.approx(-loss.item(), rel=1e-5)


@pytest.mark.parametrize("save", [save_model, lambda folder: save_encoder_decoder(folder, "t5")], ids=["gpt2", "t5"])
def test_bso_with_dropout_has_the_same_gradient_when_a_batch_is_computed_in_parts(scratch, monkeypatch, save):
    save(scratch / "model")
    model = loaded(scratch, {"dropout": 0.1})
    weights = list(model.module.train().parameters())

    def gradient():
        total = BSO().loss(model.step(OUTPUTS, inputs=INPUTS)).total
        return torch.autograd.grad(
            total, [weight for weight in weights if weight.requires_grad], materialize_grads=True
        )

    whole = gradient()
    monkeypatch.setitem(transformer.UNITS_AT_ONCE, "cpu", 100)
    torch.testing.assert_close(gradient(), whole, rtol=1e-3, atol=1e-3)
