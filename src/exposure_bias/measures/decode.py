"""A run's outputs for each test set, beam and length penalty, with their BLEU and chrF."""

import json

from exposure_bias.code.digests import digest_of
from exposure_bias.data.lengths import limits_of_split
from exposure_bias.data.splits import split_of
from exposure_bias.data.tokens import on_one_line
from exposure_bias.files import write_json, write_text
from exposure_bias.search.settings import Decoding
from exposure_bias.store.work import Work

EXAMPLES = 3


class Settings(Decoding):
    tests: list[str]


def run(work: Work, settings: Settings) -> None:
    """The first beam and penalty come first. Users' measures get only their outputs."""
    from exposure_bias.measures.subject import subject_of
    from exposure_bias.search.decoding import best_outputs

    trained, corpus = subject_of(work)
    results, samples, tests = [], [], {}
    for test in settings.tests:
        inputs, references = corpus.splits[split_of(test)].inputs, corpus.references[split_of(test)]
        assert inputs is not None
        limits = limits_of_split(corpus, split_of(test))
        if settings.max_tokens:
            limits[:] = settings.max_tokens
        for beam in settings.beams:
            found = best_outputs(trained, inputs, limits, beam, settings.length_penalties)
            for index, (penalty, best) in enumerate(zip(settings.length_penalties, found, strict=True)):
                outputs, is_first = references.samples(best.outputs, corpus.vocabulary), index == 0
                texts = [output["text"] for output in outputs]
                if is_first or best != found[index - 1]:  # greedy outputs are the same under every penalty
                    scores = references.scores(texts) | {"by_sentence": references.by_sentence(texts)}
                stem = f"beam{beam}" if is_first else f"beam{beam}-penalty{penalty:g}"
                if test != "test":
                    stem += f"-{test}"
                write_text(work.folder / f"{stem}.txt", "".join(f"{on_one_line(text)}\n" for text in texts))
                write_text(work.folder / f"{stem}.jsonl", "".join(f"{json.dumps({'text': text})}\n" for text in texts))
                line = {"test": test, "beam": beam, "length_penalty": penalty, "file": f"{stem}.txt"}
                results.append(line | {"examples": texts[:EXAMPLES], "cut_off": best.cut_off} | scores)
                if is_first and beam == settings.beams[0]:
                    samples += [{"decoder": test, **output} for output in outputs]
        tests[test] = {
            "lines": len(inputs),
            "treatment": references.treatment(),
            "basis": digest_of([references.inputs, references.texts, scores["bleu_signature"]]),
            "inputs": references.inputs[:EXAMPLES],
            "references": [texts[0] for texts in references.texts[:EXAMPLES]],
        }
    write_json(work.folder / "result.json", {"format": 1, "results": results, "tests": tests})
    write_json(work.folder / "samples.json", {"format": 1, "samples": samples})
