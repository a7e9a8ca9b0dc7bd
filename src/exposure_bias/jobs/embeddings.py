"""Take a pretrained model's input embeddings as the word vectors."""

from exposure_bias.data import vectors
from exposure_bias.data.subwords import Symbols
from exposure_bias.models import pretrained
from exposure_bias.settings import Section
from exposure_bias.store.work import Work


def run(work: Work, settings: Section) -> None:
    decoder = pretrained.decoder_of(
        pretrained.opened(work.inputs["pretrained"]), Symbols.load(work.inputs["pretrained"])
    )
    table = decoder.embeddings().detach().numpy()[: decoder.output.out_features]
    vectors.save_found(work.folder, dict(enumerate(table)))
