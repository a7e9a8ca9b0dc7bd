"""From a subset to a corpus of ids."""

import logging
import re
from collections import Counter

import numpy as np
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from exposure_bias.data import checks, ids, languages, subset
from exposure_bias.data.corpus import Corpus, Sentences
from exposure_bias.data.lengths import MARGIN
from exposure_bias.data.references import References
from exposure_bias.data.settings import CharacterSet, Shuffling, SubwordLearning, VocabularySize
from exposure_bias.data.subwords import Subwords, Symbols
from exposure_bias.data.tokens import joined
from exposure_bias.data.vocabulary import END, UNKNOWN, Vocabulary
from exposure_bias.stages.data.unwritable import warn_of_unwritable
from exposure_bias.store.plan import Work

_SPECIAL = ["</s>", "<unk>"]

log = logging.getLogger(__name__)


def of_words(work: Work, settings: VocabularySize) -> None:
    folder = work.inputs["subset"]
    vocabularies = [
        Vocabulary.most_frequent(subset.read(folder, f"train{side}"), settings.vocabulary, settings.min_count or 1)
        for side in ids.sides_of(folder)
    ]
    corpus = ids.corpus_of(folder, *vocabularies)
    unknown = max(corpus.facts["test_unknown_share"], corpus.facts.get("test_input_unknown_share", 0))
    for warning in checks.about_vocabulary(unknown):
        log.warning("warning: %s", warning)
        corpus.facts["warnings"].append(warning)
    ids.save(corpus, folder, work.folder)
    log.info("%(sentences)d sentences, %(tokens)d tokens, %(vocabulary)d words", corpus.facts)


def of_subwords(work: Work, settings: SubwordLearning) -> None:
    """Byte-pair encoding of the text as written, which serves any language. On pairs, both sides share it."""
    steps: list[normalizers.Normalizer] = [normalizers.NFC()]
    if settings.lowercase:
        steps += [normalizers.Replace(*pair) for pair in languages.capitals(settings.language).items()]
        steps.append(normalizers.Lowercase())
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizers.Sequence(steps)
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=settings.vocabulary + 2,
        special_tokens=_SPECIAL,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    folder = work.inputs["subset"]
    sides = ids.sides_of(folder)
    tokenizer.train_from_iterator((line for side in sides for line in subset.read(folder, f"train{side}")), trainer)
    symbols = Symbols(tokenizer.get_vocab_size(), start=END, end=END, unknown=UNKNOWN)
    _save_with(tokenizer, symbols, work)


def of_characters(work: Work, settings: CharacterSet) -> None:
    """On pairs, both sides share them."""
    folder, counts, tags = work.inputs["subset"], Counter[str](), set[str]()
    for line in (line for side in ids.sides_of(folder) for line in subset.read(folder, f"train{side}")):
        counts.update(line)
        tags.update(re.findall(settings.tags, line) if settings.tags else ())
    characters = sorted(counts, key=lambda character: (-counts[character], character))[: settings.vocabulary]
    known = {name: index for index, name in enumerate([*_SPECIAL, *characters])}
    tokenizer = Tokenizer(models.BPE(known, merges=[], unk_token=_SPECIAL[UNKNOWN]))
    tokenizer.normalizer, tokenizer.decoder = normalizers.NFC(), decoders.Fuse()
    tokenizer.add_special_tokens(_SPECIAL)
    tokenizer.add_tokens(sorted(tags))
    _save_with(tokenizer, Symbols(tokenizer.get_vocab_size(), END, END, UNKNOWN, are_characters=True), work)


def _save_with(tokenizer: Tokenizer, symbols: Symbols, work: Work) -> None:
    folder = work.inputs["subset"]
    corpus = ids.corpus_of(folder, *[Subwords(tokenizer.to_str(), symbols)] * len(ids.sides_of(folder)))
    warn_of_unwritable(corpus)
    ids.save(corpus, folder, work.folder)


def for_ordering(work: Work, settings: Shuffling) -> None:
    """Each sentence of the corpus is the output for its own words, shuffled."""
    corpus, generator = Corpus.load(work.inputs["corpus"]), np.random.default_rng(settings.seed)
    how, vocabulary = corpus.facts["text"], corpus.vocabulary
    splits, references = {}, {}
    for name, outputs in corpus.splits.items():
        inputs = Sentences.of(generator.permutation(words).tolist() for words in outputs)
        splits[name] = Sentences(outputs.ids, inputs)
        if name != "train":
            references[name] = References(
                inputs=list(map(vocabulary.text, inputs)),
                texts=[[joined(vocabulary.text(ids))] for ids in outputs],
                tokenized=True,
                trained_on_raw=False,
                lowercase=how["lowercase"],
                language=how.get("language", "en"),
                unknown_matches=True,
            )
    facts = corpus.facts | {"text": how | {"task": "ordering", "input": how, "slack": MARGIN}}
    Corpus(vocabulary, splits, facts, vocabulary, references).save(work.folder)
