"""From settings to a model. Decoders are imported by name, so that a run depends only on its own."""

from importlib import import_module
from pathlib import Path
from typing import Any

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import sha256
from exposure_bias.data.subwords import Symbols
from exposure_bias.modeling.models.decoder import Sizes
from exposure_bias.modeling.models.kinds import PRETRAINED
from exposure_bias.modeling.models.sentence import SentenceModel
from exposure_bias.modeling.models.settings import ModelSettings
from exposure_bias.store import manifests


def build_model(
    symbols: int,
    embedding: int,
    settings: ModelSettings,
    latent: bool,
    pretrained: Path | None = None,
    input_symbols: int | None = None,
    has_one_vocabulary: bool = False,
) -> SentenceModel:
    """`embedding` is the size of the word vectors, and `pretrained` the folder of a pretrained model's files.

    A model for pairs has `input_symbols`.
    """
    kind = PRETRAINED if pretrained else settings.of_kind
    module = import_module(f"exposure_bias.{kind.network('text' if input_symbols is None else 'pairs').module}")
    decoder = module.build(Sizes(symbols, embedding, input_symbols, pretrained, has_one_vocabulary), settings)
    return SentenceModel(decoder, embedding, settings, latent)


def with_adapter(run: Path, base: dict[str, Any], settings: ModelSettings) -> SentenceModel:
    """A LoRA run's model. `base` is what `base_of` gave."""
    source, options = _find_base(base, run)
    module = import_module(f"exposure_bias.{PRETRAINED.network('text').module}")
    decoder = module.decoder_of(
        module.opened(source, settings.dropout, **options), Symbols.load(run), settings.dropout, settings.lora
    )
    decoder.load_adapter(run)
    return SentenceModel(decoder, 0, settings, latent=False)


_WEIGHTS = "model.safetensors"


def base_of(folder: Path, settings: ModelSettings) -> dict[str, Any]:
    """The pretrained model behind a LoRA run, which stores only its adapter. A job has fetched it into `folder`."""
    revision = manifests.read(folder).facts.get("revision") if manifests.exists(folder) else None
    return {"name": settings.pretrained, "revision": revision, "sha256": sha256(folder / _WEIGHTS)}


def _find_base(base: dict[str, Any], run: Path) -> tuple[str | Path, dict[str, Any]]:
    """What to open, with its options: the project's own copy, or else the folder or commit that it came from."""
    for project in (run.resolve().parent.parent, Path()):
        for folder, manifest in manifests.within(project / "data"):
            if manifest.files.get(_WEIGHTS) == base["sha256"] and (folder / _WEIGHTS).exists():
                return folder, {}
    if base["revision"]:
        return base["name"], {"revision": base["revision"]}
    if not (folder := Path(base["name"]).expanduser()).is_dir():
        raise UserError(
            f"{run} holds only a LoRA adapter, and its model {base['name']} is not here. Work in its project."
        )
    return folder, {}
