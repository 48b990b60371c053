"""A disk cache of slow results, keyed by the content they were computed from."""

from __future__ import annotations

import hashlib
import logging
import os
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.atomic import replacing

MAX_BYTES = 4 * 2**30  # past this, the entries used longest ago are removed

logger = logging.getLogger(__name__)


def cache_folder() -> Path:
    """Where this package keeps what it can compute again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hpomdp_localizer"


def cached(compute: Callable[..., dict[str, Any]], *inputs: object) -> dict[str, np.ndarray]:
    """`compute(*inputs)`, a dict of arrays, read from disk if it has been computed before.

    The key covers the inputs (arrays by content, the rest by `repr`) and the source of the
    package that holds `compute`, so an upgrade never meets a stale entry.
    """
    sources = sorted(Path(compute.__code__.co_filename).parent.glob("*.py"))
    key = _digest([*(source.read_text("utf-8") for source in sources), *inputs])
    entry = cache_folder() / f"{compute.__name__.strip('_')}-{key}.npz"
    try:
        with np.load(entry, allow_pickle=False) as stored:
            arrays = dict(stored)
        os.utime(entry)
    except (EOFError, OSError, ValueError, zipfile.BadZipFile):
        arrays = {name: np.asarray(value) for name, value in compute(*inputs).items()}
        _store(entry, arrays)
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
