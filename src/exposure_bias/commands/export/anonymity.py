"""Taking the authors' names and their machines' folders out of the files that they wrote."""

import getpass
import io
import os
import re
import tokenize
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from exposure_bias.base.errors import UserError
from exposure_bias.project import git

# Accounts that name nobody, and that are also ordinary words.
_NOBODY = {"root", "user", "admin", "test", "guest", "runner", "ubuntu", "home", "app", "dev", "work", "data", "mail"}
_USUAL = {"home", "Users", "scratch", "mnt", "nfs", "data", "srv", "work"}  # other machines' top folders
_SYSTEM = {"dev", "proc", "sys", "usr", "bin", "etc"}
_PATH = re.compile(r"""(?<![\w.}\])*-])(?:~[\w.-]*|/(?P<top>[\w.-]+))/[^\s'"`,;()]+|\b[A-Z]:\\+[^\s'"`,;()]+""")
_ADDRESS = re.compile(r"[\w.+-]+@(?:[\w-]{2,}\.)+[a-z]{2,}\b")
_KEYWORD = re.compile(r"""['"][a-z_]+['"]""")  # such as "max", which the code needs even if Max wrote it
_START = r"(?:(?<![^\W_])|(?<=\\[nt]))"  # of a word, also after an escape in a string
_BETWEEN = r"(?:[\s.,_~-]|\\[_ ]){0,3}"  # the parts of a name, in prose, in code or in LaTeX
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")  # kana, Chinese characters and Hangul
_PROSE = ("COMMENT", "STRING", "FSTRING_MIDDLE")


def _signatures(files: list[str]) -> list[str]:
    """This account, and the names and addresses of this user and of all who have edited the study or these files."""
    signed = [git.ask("config", key) for key in ("user.name", "user.email")]
    signed += [git.ask("log", "--format=%an%n%ae", "--", file) for file in ("params.yaml", *files)]
    lines = [getpass.getuser(), Path.home().name, *"\n".join(filter(None, signed)).splitlines()]
    return list(dict.fromkeys(line.partition("@")[0] for line in lines))


def _parts(signature: str) -> list[str]:
    return re.findall(r"[^\s.,+_-]+", signature)


def _whole_names(signatures: list[str]) -> list[str]:
    """Patterns for each name of several parts, also with the family name first, and for any in an unspaced script."""
    patterns = []
    for parts in (_parts(signature) for signature in signatures):
        if _UNSPACED.search("".join(parts)) and len("".join(parts)) > 1:
            patterns.append(r"\s?".join(map(re.escape, "".join(parts))))
        elif len(parts) > 1 and not {part.lower() for part in parts} <= _NOBODY:
            for order in (parts, [parts[-1], *parts[:-1]], [parts[0], parts[-1]]):
                patterns.append(_START + _BETWEEN.join(map(re.escape, order)) + r"(?-i:(?![a-z]))")
    return patterns


def _single_names(signatures: list[str]) -> list[str]:
    """The parts of the names. One of two letters may be a word too, and so counts only with its capital."""
    parts = {part for signature in signatures for part in _parts(signature) if part.lower() not in _NOBODY}
    return sorted((part for part in parts if len(part) > 2 or (len(part) == 2 and part.istitle())), key=len)[::-1]


class Anonymizer:
    def __init__(self, hides_names: bool, files: list[str]):
        """`files` are those of the user's code."""
        signatures = _signatures(files) if hides_names else []
        self._authors, whole = _single_names(signatures), _whole_names(signatures)
        words = (re.escape(name) if len(name) > 2 else f"(?-i:{re.escape(name)})" for name in self._authors)
        single = (rf"{_START}{word}(?![^\W_])" for word in words)
        self._whole_names = re.compile("|".join(whole) or "(?!)", re.IGNORECASE)
        self._names = re.compile("|".join([*whole, *single]) or "(?!)", re.IGNORECASE)
        self._hides_names = hides_names
        self._outside: list[Path] = []  # the folders beyond the project that hold its files

    def place(self, written: str) -> str:
        """A path as the export has it. One beyond the project comes to lie in external/NUMBER/."""
        path = Path(os.path.abspath(os.path.expanduser(written)))  # noqa: PTH100, PTH111 (links must stay links)
        for inside in (path, path.resolve()):
            if inside.is_relative_to(Path.cwd()):
                return str(inside.relative_to(Path.cwd()))
        if path.parent not in self._outside:
            self._outside.append(path.parent)
        return f"external/{self._outside.index(path.parent) + 1}/{path.name}"

    def beneath(self, written: str) -> str:
        """The same for a file that may lie deeper in a folder that has its place, as a method's helper does."""
        path = Path(os.path.abspath(os.path.expanduser(written)))  # noqa: PTH100, PTH111
        folder = next((folder for folder in path.parents if folder in self._outside), None)
        if folder is None or path.is_relative_to(Path.cwd()):
            return self.place(written)
        return f"external/{self._outside.index(folder) + 1}/{path.relative_to(folder)}"

    def settings(self, value: Any, key: str = "") -> Any:
        """A name that is left after the folders are gone would show in the tables and figures too, so it is refused."""
        if isinstance(value, dict):
            for row in value if key == "rows" else ():
                self.refuse_name(row, "The key of a row")
            return {
                name: self.settings(item, f"{key}.{name}".lstrip("."))
                for name, item in value.items()
                if not (name == "address" and key.endswith("corpus"))  # a mirror, or a copy on this machine
            }
        if isinstance(value, list):
            return [self.settings(item, key) for item in value]
        if not isinstance(value, str):
            return value
        text = self.place(value) if leads_outside(value) and not key.endswith(("prompt", "label")) else value
        self.refuse_name(text, f"`{key}` in params.yaml")
        return text

    def refuse_name(self, text: str, where: str) -> None:
        if found := self._names.search(text):
            raise UserError(
                f"{where} has an author's name, {found[0]}, in '{text}'. Change it and run the workflow, or add "
                "--with-names."
            )

    def refuse_whole_names(self, files: dict[str, bytes]) -> None:
        """The last guard, for a name that could not be replaced, such as that of a class. Cited authors may stay."""
        for name, content in files.items():
            if not name.endswith((".pdf", ".bib")) and (
                found := self._whole_names.search(content.decode(errors="replace"))
            ):
                raise UserError(
                    f"Nothing was exported, because {name} would show an author's name, {found[0]}. Change it, or add "
                    "--with-names."
                )

    def code(self, source: str) -> tuple[str, list[int]]:
        """Python with its comments and strings cleaned, and the lines that changed or may still name someone."""
        lines, doubtful = io.StringIO(source).readlines(), set()
        for row, start, end in reversed(list(_prose(source))):
            line = lines[row - 1]
            text = _PATH.sub(self._without_folders, line[start:end])
            if self._hides_names and not (_KEYWORD.fullmatch(text) and "author" not in line):
                text = self._names.sub("anonymous", _ADDRESS.sub("anonymous", text))
            if text != line[start:end]:
                lines[row - 1] = line[:start] + text + line[end:] * (end is not None)
                doubtful.add(row)
        for row, line in enumerate(lines, 1):
            if any(name.lower() in line.lower() for name in self._authors if len(name) > 2):
                doubtful.add(row)
        return "".join(lines), sorted(doubtful)

    def _without_folders(self, found: re.Match[str]) -> str:
        """What only looks like a path, such as a pattern, stays."""
        if (top := found["top"]) and (top in _SYSTEM or not (top in _USUAL or Path("/", top).is_dir())):
            return found[0]
        return self.place(found[0] if top or found[0].startswith("~") else "/" + found[0].replace("\\", "/"))


def leads_outside(text: str) -> bool:
    return bool(re.match(r"/|~[\w.-]*/|\.\./", text))


def _prose(source: str) -> Iterator[tuple[int, int, int | None]]:
    """For each line of each comment and string: its number, and the columns where that starts and ends."""
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if tokenize.tok_name[token.type] in _PROSE:
            (first, start), (last, end) = token.start, token.end
            for row in range(first, last + 1):
                yield row, start if row == first else 0, end if row == last else None
