"""The one family of errors that users can act on."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches


class HpomdpError(ValueError):
    """Bad input. The message is one line that names the cause and, where it can, the cure."""


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, and suggest the nearest name that is."""
    names = list(known)
    nearest = get_close_matches(str(name), names, n=1)
    if nearest:
        return f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?"
    listed = ", ".join(names[:8]) + (", ..." if len(names) > 8 else "")
    return f"unknown {kind} {name!r}; known: {listed or 'none'}"
