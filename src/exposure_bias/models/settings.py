"""The shapes of the networks."""

from typing import Annotated, Literal

from pydantic import Field

from exposure_bias.settings import Added, Count, Positive, Section, Share, Units


class ModelSettings(Section):
    """The section `model`."""

    hidden: Units = 128
    code: Units = 32  # dimensions of z
    dropout: Annotated[Share, Added(0.0)] = 0.0
    tied: Annotated[bool, Added(False)] = False
    # What the embeddings start from: the word vectors in some normalisation, the reward's very own, or noise.
    embeddings: Annotated[Literal["center", "unit", "whiten", "reward", "random"], Added("reward")] = "center"
    embedding_scale: Annotated[Positive, Added(1.0)] = 0.3  # their standard deviation at the start


class Seq2SeqSettings(Section):
    hidden: Units = 96
    layers: Annotated[Count, Field(le=100)] = 1
    dropout: Share = 0.2
    initialization: Annotated[Literal["uniform", "pytorch"], Added("pytorch")] = "uniform"
