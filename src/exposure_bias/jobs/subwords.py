"""Learn a vocabulary of subwords from the training split, and turn every split into ids.

It is byte-pair encoding over the bytes of the text as written, so it serves any language and has no unknown word.
"""

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from exposure_bias.data import languages
from exposure_bias.data.settings import SubwordLearning
from exposure_bias.data.subwords import Subwords, Symbols
from exposure_bias.data.vocabulary import END, UNKNOWN
from exposure_bias.jobs.tokenize import corpus_of
from exposure_bias.store.work import Work


def run(work: Work, settings: SubwordLearning) -> None:
    steps: list[normalizers.Normalizer] = [normalizers.NFC()]
    if settings.lowercase:
        steps += [normalizers.Replace(*pair) for pair in languages.capitals(settings.language).items()]
        steps.append(normalizers.Lowercase())
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizers.Sequence(steps)
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=settings.vocabulary + 2,
        special_tokens=["</s>", "<unk>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    subset = work.inputs["subset"]
    tokenizer.train_from_iterator((subset / "train.txt").read_text("utf-8").splitlines(), trainer)
    symbols = Symbols(tokenizer.get_vocab_size(), start=END, end=END, unknown=UNKNOWN)
    corpus_of(subset, Subwords(tokenizer.to_str(), symbols)).save(work.folder)
