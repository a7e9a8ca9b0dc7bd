"""A run's outputs for each test set and strategy, with the usual measures of them."""

import json
from typing import Any

from exposure_bias.base.files import write_json, write_text
from exposure_bias.data.lengths import limits_of_split
from exposure_bias.data.splits import split_of
from exposure_bias.data.tokens import on_one_line
from exposure_bias.modeling.decoding.base import Strategy
from exposure_bias.modeling.decoding.batching import decode
from exposure_bias.modeling.measures.base import GeneratedText
from exposure_bias.modeling.measures.registry import BUILT_IN, USUAL
from exposure_bias.modeling.measures.scoring import Measures, samples_of, with_references
from exposure_bias.stages.decoding.plan import Decoding
from exposure_bias.stages.subject import subject_of
from exposure_bias.store.code.digests import digest_of
from exposure_bias.store.plan import Work

EXAMPLES = 3


def run(work: Work, settings: Decoding) -> None:
    trained, corpus = subject_of(work)
    results, samples, tests = [], [], {}
    for test in settings.tests:
        inputs, references = corpus.splits[split_of(test)].inputs, corpus.references[split_of(test)]
        assert inputs is not None
        limits = limits_of_split(corpus, split_of(test), settings.max_tokens)
        for strategy, found in zip(
            settings.strategies, decode(trained, inputs, limits, settings.strategies), strict=True
        ):
            outputs = samples_of(found.outputs, references, corpus.vocabulary, found.items)
            texts, generated = [output["text"] for output in outputs], with_references(outputs, references)
            stem = _stem(strategy, settings.strategies, test)
            write_text(work.folder / f"{stem}.txt", "".join(f"{on_one_line(text)}\n" for text in texts))
            write_text(work.folder / f"{stem}.jsonl", "".join(f"{json.dumps({'text': text})}\n" for text in texts))
            names = {"test": test, "file": f"{stem}.txt"}
            line = {
                "strategy": strategy.name,
                "decoding": strategy.in_words,
                "lines": len(texts),
                "draws": strategy.draws,
                "cut_off": found.cut_off,
            }
            line |= {"beam": None, "length_penalty": None} | strategy.model_dump(include={"beam", "length_penalty"})
            line |= {"examples": texts[:: strategy.draws][:EXAMPLES]}
            results.append(names | line | _scores(generated, () if trained.text.get("prompts_only") else USUAL))
            samples += [names | output for output in outputs]
        signatures = {f"{name}_signature": BUILT_IN[name]().signature(generated) for name in USUAL[:2]}
        tests[test] = signatures | {
            "obstacles": {name: why for name in USUAL if (why := BUILT_IN[name]().obstacle(generated))},
            "treatment": references.treatment(),
            "basis": digest_of([references.inputs, references.texts, signatures["bleu_signature"]]),
            "inputs": references.inputs[:EXAMPLES],
            "references": [texts[0] for texts in references.texts[:EXAMPLES]],
        }
    write_json(work.folder / "result.json", {"format": 2, "results": results, "tests": tests})
    write_json(work.folder / "samples.json", {"format": 2, "samples": samples})


def _stem(strategy: Strategy, strategies: list[Strategy], test: str) -> str:
    """Of the files of its outputs. Several strategies have one name if they differ only in their length penalty."""
    is_first = strategy is next(other for other in strategies if other.name == strategy.name)
    penalty = "" if is_first else f"-penalty{strategy.model_dump()['length_penalty']:g}"
    return strategy.name.replace(" ", "") + penalty + ("" if test == "test" else f"-{test}")


def _scores(generated: list[GeneratedText], names: tuple[str, ...]) -> dict[str, Any]:
    measured = {name: Measures().of_corpus(name, generated) for name in names}
    values: dict[str, Any] = {name: each.value for name, each in measured.items()}
    return values | {"by_sentence": {name: each.items for name, each in measured.items()}}
