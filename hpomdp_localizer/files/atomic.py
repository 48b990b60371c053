"""Writing a file so that it is either whole or untouched."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hpomdp_localizer.errors import HpomdpError


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a new file, with the same suffix, that replaces `path` if the block succeeds."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise HpomdpError(f"cannot write {path}: it is not a regular file")
    scratch = target.with_name(f".{target.stem}.{uuid.uuid4().hex[:8]}{target.suffix}")
    try:
        scratch.touch()
    except OSError as error:
        raise HpomdpError(f"cannot write {path}: {error.strerror}") from error
    try:
        yield scratch
        with scratch.open("rb") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
