"""The papers behind what a study uses. `references.bib` beside this file has their entries."""

import re
from pathlib import Path
from typing import NamedTuple

from exposure_bias.modeling.measures.base import BuiltIn
from exposure_bias.modeling.measures.registry import measure_class
from exposure_bias.modeling.methods.registry import BUILT_IN
from exposure_bias.stages.decoding.plan import measures_of
from exposure_bias.stages.questions import Study


class Citation(NamedTuple):
    topic: str  # method, data or measure
    name: str
    key: str


_METHODS = {name: entry.paper for name, entry in BUILT_IN.items()} | {
    "examples/interpolation.py": ("ERPO's interpolation", "tan2018connecting"),
    "examples/spin.py": ("SPIN", "chen2024selfplay"),
    "examples/ditto.py": ("DITTO", "xu2022learning"),
    "examples/gold.py": ("GOLD", "pang2021text"),
    "examples/brio.py": ("BRIO", "liu2022brio"),
    "examples/mixer.py": ("MIXER", "ranzato2016sequence"),
}
_DATA = {"multi30k": ("Multi30K", "elliott2016multi30k"), "bookcorpus": ("BooksCorpus", "zhu2015aligning")}


def used(study: Study) -> list[Citation]:
    settings, rows = study.settings, study.settings.rows.values()
    models, corpora = list(map(settings.model_of, rows)), list(map(settings.corpus_of, rows))
    methods = [paper for row in rows if (paper := _METHODS.get(row.method))]
    methods += [("the sentence VAE", "bowman2016generating") for row in rows if row.latent]
    methods += [paper for model in models if (paper := model.of_kind.paper)]
    methods += [("LoRA", "hu2022lora") for model in models if model.lora]
    data = [_DATA[corpus.name] for corpus in corpora if corpus.name in _DATA]
    data += [
        ("its later test sets", "elliott2017findings") for one in corpora if one.name == "multi30k" and one.tests[1:]
    ]
    data += [("CoNLL-SIGMORPHON 2017", "cotterell2017conll") for corpus in corpora if corpus.is_inflection]
    measures = [("Banerjee's interval", "banerjee1961confidence")]
    measures += [question.paper for question in study.asked if question.paper]
    of_outputs = map(measure_class, measures_of(study) if settings.rows_of_table2() else ())
    measures += [(each.title, each.paper) for each in of_outputs if issubclass(each, BuiltIn) and each.paper]
    topics = {"method": methods, "data": data, "measure": measures}
    return [Citation(topic, *entry) for topic, entries in topics.items() for entry in dict.fromkeys(entries)]


def bibliography(cited: list[Citation]) -> str:
    keys = {key for each in cited for key in each.key.split(",")}
    entries = Path(__file__).with_name("references.bib").read_text("utf-8").strip().split("\n\n")
    return "\n\n".join(entry for entry in entries if re.split("[{,]", entry)[1] in keys) + "\n"
