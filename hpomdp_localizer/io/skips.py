"""Counting skipped messages, and warning of them without flooding the log."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable

_QUIET_SECONDS = 30.0  # between two warnings of one cause
_MAX_CAUSES = 50  # causes quote the messages, so a faulty publisher can invent any number


class Skips:
    """A tally of skipped messages by cause."""

    def __init__(self, warn: Callable[[str], object]) -> None:
        self.counts: Counter[str] = Counter()
        self._warn = warn
        self._quiet_until: dict[str, float] = {}

    def add(self, cause: str) -> None:
        """`cause` says what was skipped and why, as in "a message on scan: it has no ranges"."""
        kind = cause if cause in self.counts or len(self.counts) < _MAX_CAUSES else "other messages"
        self.counts[kind] += 1
        now = time.monotonic()
        if now >= self._quiet_until.get(kind, now):
            self._quiet_until[kind] = now + _QUIET_SECONDS
            self._warn(f"skipped {cause}")
