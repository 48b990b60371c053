"""A disk cache of slow results, keyed by the content they were computed from."""

from __future__ import annotations

import hashlib
import logging
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.archive import read_arrays
from hpomdp_localizer.files.atomic import replacing
from hpomdp_localizer.files.sources import source_digest

MAX_BYTES = 4 * 2**30  # past this, the entries used longest ago are removed

logger = logging.getLogger(__name__)


def cache_folder() -> Path:
    """Where this package keeps what it can compute again."""
    # Unlike `Path.home`, this does not raise for a container's user who has no home.
    home = os.path.expanduser("~")  # noqa: PTH111
    caches = Path(home, ".cache") if home != "~" else Path(os.devnull)
    return Path(os.environ.get("XDG_CACHE_HOME") or caches) / "hpomdp_localizer"


def cached(compute: Callable[..., dict[str, Any]], *inputs: object) -> dict[str, np.ndarray]:
    """`compute(*inputs)`, a dict of arrays, read from disk if it has been computed before.

    The key covers the inputs (arrays by content, the rest by `repr`) and the source on which
    `compute` depends, so an upgrade never meets a stale entry.
    """
    key = _digest([source_digest(compute), *inputs])
    entry = cache_folder() / f"{compute.__name__.strip('_')}-{key}.npz"
    try:
        arrays = read_arrays(entry)
    except HpomdpError:
        arrays = {name: np.asarray(value) for name, value in compute(*inputs).items()}
        _store(entry, arrays)
    with suppress(OSError):  # a read-only cache is as good
        os.utime(entry)
    return arrays


def _digest(parts: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).data)
        else:
            digest.update(repr(part).encode())
    return digest.hexdigest()[:32]


def _store(entry: Path, arrays: dict[str, Any]) -> None:
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        with replacing(entry) as scratch:
            np.savez(scratch, **arrays)
        entries = [(path.stat(), path) for path in entry.parent.glob("[!.]*.npz")]
        size = 0
        for status, path in sorted(entries, key=lambda pair: -pair[0].st_mtime):
            size += status.st_size
            if size > MAX_BYTES and path != entry:
                path.unlink()
    except (HpomdpError, OSError) as error:
        logger.warning("not cached, so the next start compiles again: %s", error)
