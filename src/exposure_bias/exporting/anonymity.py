"""Taking a user's name and this machine's folders out of the files that the user wrote."""

import getpass
import io
import os
import re
import tokenize
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from exposure_bias.errors import UserError
from exposure_bias.project import git

# Accounts that name nobody, and that are also ordinary words.
_NOBODY = {"root", "user", "admin", "test", "guest", "runner", "ubuntu", "home", "app", "dev", "work", "data"}
_PATH = re.compile(r"""(?<![\w./:}\])*-])(?:~[\w.-]*|/[\w.-]+)/[^\s'"`,;()]*|\b[A-Z]:\\+[^\s'"`,;()]+""")
_ADDRESS = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
_KEYWORD = re.compile(r"""['"][a-z_]+['"]""")  # such as "max", which the code needs even if Max wrote it
_PROSE = ("COMMENT", "STRING", "FSTRING_MIDDLE")


def _users_names() -> list[str]:
    """The account's, and those that git signs commits with."""
    name, email = ((git.ask("config", key) or "").strip() for key in ("user.name", "user.email"))
    found = {getpass.getuser(), Path.home().name, name, *name.split(), email}
    return sorted((each for each in found if len(each) > 2 and each.lower() not in _NOBODY), key=len, reverse=True)


class Anonymizer:
    def __init__(self, hides_names: bool):
        names = _users_names() if hides_names else []
        self._names = re.compile(
            rf"(?<![^\W_])({'|'.join(map(re.escape, names))})(?![^\W_])" if names else "(?!)", re.I
        )
        self._hides_names = hides_names
        self._outside: list[Path] = []  # the folders beyond the project that hold its files

    def place(self, written: str) -> str:
        """A path as the export has it. One beyond the project comes to lie in external/NUMBER/."""
        path = Path(os.path.abspath(os.path.expanduser(written)))  # noqa: PTH100, PTH111 (links must stay links)
        for inside in (path, path.resolve()):
            if inside.is_relative_to(Path.cwd()):
                return str(inside.relative_to(Path.cwd()))
        if not any(map(path.is_relative_to, self._outside)):
            self._outside.append(path.parent)
        number, folder = next(each for each in enumerate(self._outside, 1) if path.is_relative_to(each[1]))
        return str(Path("external", str(number), path.relative_to(folder)))

    def shown(self, text: str) -> str:
        return self.place(text) if re.match(r"/|~[\w.-]*/|\.\./", text) else text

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
        text = value if key.endswith("prompt") else self.shown(value)
        self.refuse_name(text, f"`{key}` in params.yaml")
        return text

    def refuse_name(self, text: str, where: str) -> None:
        if found := self._names.search(text):
            raise UserError(
                f"{where} has your name, {found[0]}, in '{text}'. Change it and run the workflow, or add --with-names."
            )

    def code(self, source: str) -> tuple[str, list[int]]:
        """Python with its comments and strings cleaned, and the numbers of the lines that this changed."""
        lines, changed = io.StringIO(source).readlines(), set()
        for row, start, end in reversed(list(_prose(source))):
            line = lines[row - 1]
            text = _PATH.sub(lambda found: self.place(found[0].replace("\\", "/")), line[start:end])
            if self._hides_names and not (_KEYWORD.fullmatch(text) and "author" not in line):
                text = self._names.sub("anonymous", _ADDRESS.sub("anonymous", text))
            if text != line[start:end]:
                lines[row - 1] = line[:start] + text + line[end:] * (end is not None)
                changed.add(row)
        return "".join(lines), sorted(changed)


def _prose(source: str) -> Iterator[tuple[int, int, int | None]]:
    """For each line of each comment and string: its number, and the columns where that starts and ends."""
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if tokenize.tok_name[token.type] in _PROSE:
            (first, start), (last, end) = token.start, token.end
            for row in range(first, last + 1):
                yield row, start * (row == first), end if row == last else None
