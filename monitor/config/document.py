"""A YAML file as mappings, lists and text, with `${VARIABLES}` filled in.

Scalars stay text until the setting's type is known, since YAML would read the country `no` as
false and the password `010` as 8.
"""

import os
import re
from pathlib import Path
from typing import Any

import yaml

from monitor.errors import UserError

Keys = tuple[str, ...]

LARGEST = 1 << 20  # characters
MOST_VALUES = 200_000  # aliases can unfold a small file into billions
_VARIABLE = re.compile(r"\$\$\{|\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")
_OPEN, _CLOSE = "\ue000", "\ue001"  # stand in for a variable's braces, which YAML would parse


class Quoted(str):
    """Text that was written in quotes, and so is never a number."""


class Document:
    def __init__(self, path: Path, *, need_variables: bool = True) -> None:
        self.path, self._need_variables = path, need_variables
        self._lines: dict[Keys, int] = {}
        self._filled: dict[str, str] = {}  # a value from the environment, to how it was written
        self._room = MOST_VALUES
        try:
            root = yaml.compose(self._text(), yaml.SafeLoader)
            self.value = None if root is None else self._plain(root, ())
        except yaml.YAMLError as error:
            raise UserError(self._syntax(error)) from None
        except RecursionError:
            raise UserError(f"{path} is nested too deeply, or an alias holds itself") from None

    def error(self, keys: Keys, fault: str) -> UserError:
        """A fault at its place in the file. No value from the environment is repeated."""
        for value, written in self._filled.items():
            fault = fault.replace(repr(value), written)
        lines = (self._lines.get(keys[:depth]) for depth in range(len(keys), 0, -1))
        line = next(filter(None, lines), None)
        place = f"{self.path}, line {line}" if line else str(self.path)
        return UserError(": ".join(filter(None, (place, ".".join(keys), fault))))

    def _text(self) -> str:
        try:
            with self.path.open(encoding="utf-8-sig") as file:
                text = file.read(LARGEST + 1)
        except OSError as error:
            raise UserError(f"cannot read {self.path}: {error.strerror}") from None
        except UnicodeError:
            raise UserError(f"{self.path} is not UTF-8 text; save it as UTF-8") from None
        if len(text) > LARGEST:
            raise UserError(f"{self.path} is larger than 1 MiB, the limit for a config")
        return re.sub(r"\$\{([^{}\n]*)\}", rf"${_OPEN}\1{_CLOSE}", text)

    def _syntax(self, error: yaml.YAMLError) -> str:
        """YAML's complaint, less any text of the file: the line may hold a password."""
        mark = getattr(error, "problem_mark", None)
        if mark is None:
            return f"{self.path} holds a control character; save it as plain UTF-8 text"
        problem = re.sub(r" '(?![<\\])[^']{2,}'", "", getattr(error, "problem", ""))
        hint = "check the indentation, and put quotes around text that holds `: ` or punctuation"
        if r"'\t'" in problem:
            hint = "YAML takes spaces, not tabs"
        return f"{self.path}, line {mark.line + 1}: not valid YAML ({problem}); {hint}"

    def _plain(self, node: yaml.Node, keys: Keys) -> Any:
        self._room -= 1
        if self._room < 0:
            raise self.error((), f"holds more than {MOST_VALUES:,} values, the limit for a config")
        if not node.tag.startswith("tag:yaml.org,2002:"):
            raise self.error(keys, "text that starts with `!` needs quotes")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, keys)
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, keys) for item in node.value]
        if node.tag.endswith(":null"):
            return None
        text = self._fill(node.value, keys)
        return Quoted(text) if getattr(node, "style", None) else text

    def _mapping(self, node: yaml.MappingNode, keys: Keys) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.error(keys, "a key must be plain text")
            if key.tag.endswith(":merge"):
                bases = self._plain(value, keys)
                for base in bases if isinstance(bases, list) else [bases]:
                    if not isinstance(base, dict):
                        raise self.error(keys, "`<<` takes the alias of a section")
                    inherited = base | inherited
                continue
            name = self._fill(key.value, keys)
            self._lines[*keys, name] = key.start_mark.line + 1
            if name in own:
                raise self.error((*keys, name), "is written twice; keep one")
            own[name] = self._plain(value, (*keys, name))
        return inherited | own

    def _fill(self, text: str, keys: Keys) -> str:
        def value(match: re.Match[str]) -> str:
            name, default = match.groups()
            if name is None:
                return "${"
            found = os.environ.get(name) or default
            if found is None and (self._need_variables or keys[:1] in (("streams",), ("domains",))):
                hint = f"export it, or give a default as ${{{name}:-value}}"
                raise self.error(
                    keys, f"the environment variable {name} is empty or not set; {hint}"
                )
            return found or ""

        written = text.replace(_OPEN, "{").replace(_CLOSE, "}")
        filled = _VARIABLE.sub(value, written)
        if filled != written:
            self._filled[filled] = written
        return filled
