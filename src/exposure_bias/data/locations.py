"""What a `source` setting names: a known corpus, an address, or local files."""

import glob
import re
from dataclasses import dataclass
from pathlib import Path, PurePath
from urllib.parse import urlsplit

from exposure_bias.base.addresses import is_url
from exposure_bias.base.errors import UserError


@dataclass(frozen=True)
class Remote:
    """A file to download. `conda:CHANNEL/PATH` stands for a file in a conda channel."""

    url: str
    sha256: str | None


KNOWN_DOWNLOADS = {
    "austen": Remote(
        "conda:conda-forge/noarch/r-janeaustenr-1.0.0-r41hc72bb7e_0.tar.bz2",
        "efd6b165df5bf957c5e0d902d89247517d825ac5f309fedfb73b833764b346a6",
    ),
    "bookcorpus": Remote(
        "https://storage.googleapis.com/huggingface-nlp/datasets/bookcorpus/bookcorpus.tar.bz2",
        "03a29333b2b35e98a375b6ad7d2f1651835655cd348fb89c864136bce69a964c",
    ),
}
KNOWN_CORPORA = (*KNOWN_DOWNLOADS, "lee")
GENSIM_DATA = "gensim-data:"  # with a name after it, the address of that file of vectors

_STRAY_NAMES = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "icon\r"}
_STRAY_STEMS = {"readme", "license", "licence", "copying", "contributing", "code_of_conduct", "_about"}
_OTHER_KINDS = {".htm", ".html", ".xhtml", ".xml", ".css", ".js", ".py", ".yaml", ".yml", ".toml", ".opf", ".svg"}
_OTHER_NAMES = {"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json", "metadata.json"}
_KINDS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv"), "table"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys(_OTHER_KINDS, "other"),
    ".md": "markdown",
}
_STRAY_ENDINGS = ("~", ".swp", ".bak", ".dvc", ":zone.identifier")


def short_name(source: str) -> str:
    """A source's name for a heading, without an address's credentials or one machine's folders."""
    if is_url(source):
        return Path(urlsplit(source).path).name
    return Path(source).name if Path(source).is_absolute() or source.startswith(("~", "../")) else source


def is_stray(relative: PurePath) -> bool:
    """Whether a file in a folder or archive was left by a tool or describes the corpus."""
    parts = [part.lower() for part in relative.parts if part != ".."]
    return (
        any(part.startswith((".", "~$")) or part in _STRAY_NAMES for part in parts)
        or relative.stem.lower() in _STRAY_STEMS
        or relative.name.lower().endswith(_STRAY_ENDINGS)
    )


def kind_by_name(name: str) -> str:
    """All that a file's name says about how to read it: `table`, `jsonl`, `markdown`, `other` or nothing.

    `other` is text, but no running text: a page, a program or a data set's description.
    """
    file = PurePath(re.sub(r"\.(gz|bz2|xz|zst)$", "", name.lower()))
    return "other" if file.name in _OTHER_NAMES else _KINDS.get(file.suffix, "")


def find_files(source: str) -> tuple[list[Path], list[Path]]:
    """Expand a file, folder or glob into the files to read and the strays, both in a fixed order."""
    path = Path(source).expanduser()
    matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    stray: dict[Path, bool] = {}
    for match in matches:
        if match.is_dir():
            stray |= {file: is_stray(file.relative_to(match)) for file in match.rglob("*") if file.is_file()}
        elif match.is_file():
            stray.setdefault(match, match != path and is_stray(PurePath(match.name)))
    files = sorted(file for file in stray if not stray[file])
    if not files:
        raise UserError(
            f"'{source}' holds no files to read."
            if matches
            else f"'{source}' is not a file, a folder, a matching glob, an http(s) address "
            f"or a known name ({', '.join(KNOWN_CORPORA)}, multi30k, inflection)."
        )
    return files, sorted(file for file in stray if stray[file])
