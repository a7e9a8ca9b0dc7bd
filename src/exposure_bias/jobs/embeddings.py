"""Take a pretrained model's input embeddings as the word vectors."""

from exposure_bias.data import vectors
from exposure_bias.models.transformer import PretrainedDecoder
from exposure_bias.settings import Section
from exposure_bias.store.work import Work


def run(work: Work, settings: Section) -> None:
    decoder = PretrainedDecoder(work.inputs["pretrained"], dropout=0)
    table = decoder.embeddings().detach().numpy()[: decoder.output.out_features]
    vectors.save_found(work.folder, dict(enumerate(table)))
