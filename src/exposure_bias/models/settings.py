"""The shapes of the networks."""

from typing import Annotated

from pydantic import Field

from exposure_bias.settings import Count, Section, Share, Units


class ModelSettings(Section):
    """The section `model`."""

    hidden: Units = 128
    code: Units = 32  # dimensions of z


class Seq2SeqSettings(Section):
    hidden: Units = 96
    layers: Annotated[Count, Field(le=100)] = 1
    dropout: Share = 0.2
