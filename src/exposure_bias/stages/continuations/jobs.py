"""Choosing prompts from the test text, continuing them, and measuring the text against the oracle."""

import logging

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import read_json, write_json
from exposure_bias.modeling.decoding.sampling import Sampling
from exposure_bias.modeling.models.trained import Trained
from exposure_bias.modeling.training import devices
from exposure_bias.stages.continuations.excess import continued, judged, scored
from exposure_bias.stages.continuations.plan import Continuing, Prompting
from exposure_bias.stages.oracle.errors import Errors
from exposure_bias.stages.subject import subject_of
from exposure_bias.store.plan import Work

log = logging.getLogger(__name__)


def continue_prompts(work: Work, settings: Continuing) -> None:

    device, given = devices.for_job(work), read_json(work.inputs["prompts"] / "result.json")
    oracle, trained = (Trained.load(work.inputs[name], device) for name in ("oracle", "run"))
    if trained.vocabulary.words != oracle.vocabulary.words:
        raise UserError("This row and `continuations.oracle` have different vocabularies, so they cannot be compared.")
    prompts, texts = given["prompts"], dict(given["references"])
    length, is_aroras = len(texts["real"][0]), bool(settings.protocol)
    for strategy in settings.decoders:
        log.info("continuing %d prompts: %s", len(prompts), strategy.name)
        texts[strategy.name] = continued(trained, prompts, length, strategy, settings.particles, is_aroras)

    errors, results, samples = Errors.between(oracle.model, trained.model, settings.particles, trained.seed), [], []
    vocabulary, of_real = trained.vocabulary, scored(errors, prompts, texts["real"], length)
    for name, continuations in texts.items():
        log.info("measuring against the oracle: %s", name)
        own = of_real if name == "real" else scored(errors, prompts, continuations, length)
        results.append({"decoder": name, **judged(own, of_real, with_prompt=is_aroras)})
        for prompt, ids, real in zip(prompts, continuations, texts["real"], strict=True):
            shown = {
                "text": vocabulary.text(ids),
                "prompt": vocabulary.text(prompt),
                "reference": vocabulary.text(real),
            }
            samples.append({"decoder": name, **shown, "tokens": vocabulary.decode(ids)})
    write_json(work.folder / "result.json", {"format": 1, "decoders": results})
    write_json(work.folder / "samples.json", {"format": 1, "samples": samples})


def choose_prompts(work: Work, settings: Prompting) -> None:
    """With their real continuations, and the oracle's own."""

    oracle, corpus = subject_of(work)
    split, end = settings.prompt_tokens, settings.prompt_tokens + settings.tokens
    texts = [ids for ids in corpus.splits["test"] if len(ids) >= end][: settings.prompts]
    if len(texts) < 2:
        raise UserError(
            f"Fewer than two test texts have the {end} tokens that a prompt and its continuation need. The longest has "
            f"{corpus.splits['test'].lengths.max() - 1}. Lower `continuations.prompt_tokens` and "
            "`continuations.tokens`, or make passages with `corpus.unit: passage` and a higher `corpus.max_tokens`."
        )
    if len(texts) < settings.prompts:
        log.warning("warning: only %d test texts have %d tokens, so there are that many prompts", len(texts), end)
    prompts = [ids[:split] for ids in texts]
    own = continued(
        oracle, prompts, settings.tokens, Sampling(), 1, bool(settings.protocol), "the oracle's continuations"
    )
    references = {"real": [ids[split:end] for ids in texts], "oracle": own}
    write_json(work.folder / "result.json", {"format": 1, "prompts": prompts, "references": references})
