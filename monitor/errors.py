"""The one error that users are meant to read."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A fault in a config, a file or the surroundings. Shown as it is, with no traceback."""


def suggestion(written: str, choices: Iterable[str]) -> str:
    """The likely fix for a name that is not among the choices."""
    known = {choice.casefold(): choice for choice in choices}
    if close := difflib.get_close_matches(written.casefold(), known, n=1, cutoff=0.65):
        return f"did you mean {known[close[0]]!r}?"
    names = list(known.values())
    return f"choose from {', '.join(names[:40])}{' ...' if names[40:] else ''}"


def printable(text: str) -> str:
    """Text that quotes the data, which must not steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
