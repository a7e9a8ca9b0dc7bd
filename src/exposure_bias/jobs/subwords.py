"""Learn a vocabulary of subwords from the training split, and turn every split into ids.

It is byte-pair encoding over the bytes of the text as written, so it serves any language and has no unknown word.
On pairs, both sides share it.
"""

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from exposure_bias.data import ids, languages, subset
from exposure_bias.data.settings import SubwordLearning
from exposure_bias.data.subwords import Subwords, Symbols
from exposure_bias.data.vocabulary import END, UNKNOWN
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
    folder = work.inputs["subset"]
    sides = ids.sides_of(folder)
    tokenizer.train_from_iterator((line for side in sides for line in subset.read(folder, f"train{side}")), trainer)
    symbols = Symbols(tokenizer.get_vocab_size(), start=END, end=END, unknown=UNKNOWN)
    ids.corpus_of(folder, *[Subwords(tokenizer.to_str(), symbols)] * len(sides)).save(work.folder)
