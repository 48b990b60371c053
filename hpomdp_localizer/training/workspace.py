"""The folder beside the output in which learning keeps its work until it is done.

Each entry is named for all that it was made from, and is either whole or absent. So a run that
was interrupted finds what it can use again, and a run on other inputs never does.
"""

from __future__ import annotations

import fcntl
import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hpomdp_localizer import __version__
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.atomic import replacing

_LOCK = "hpomdp.lock"


@contextmanager
def workspace(out: Path) -> Iterator[Path]:
    """The folder for `out`. It stays if learning is interrupted; bad input leaves no new one."""
    folder = out.resolve().with_name(f"{out.resolve().name}.unfinished")
    new = not folder.exists()
    if not (new or (folder / _LOCK).exists()):
        raise HpomdpError(f"{folder} is in the way: learning keeps its work under that name")
    try:
        folder.mkdir(exist_ok=True)
        lock = (folder / _LOCK).open("w")
    except OSError as error:
        raise HpomdpError(f"cannot write {out}: {error.strerror}") from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise HpomdpError(f"another run is learning {out}") from None
        try:
            yield folder
        except HpomdpError:
            if new:
                shutil.rmtree(folder, ignore_errors=True)
            raise
        shutil.rmtree(folder, ignore_errors=True)


def name_for(*inputs: object) -> str:
    """The name of an entry that this release makes from `inputs`. Paths stand for their files."""
    parts = [_identity(part) if isinstance(part, Path) else part for part in inputs]
    return hashlib.sha256(repr([__version__, parts]).encode()).hexdigest()[:20]


def write_json(path: Path, content: Any) -> None:
    """Write a note, atomically."""
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(content), "utf-8")


def read_json(path: Path) -> Any:
    """A note, or None if it has not been written."""
    return json.loads(path.read_text("utf-8")) if path.exists() else None


def _identity(file: Path) -> tuple[str, int, int]:
    status = file.stat()
    return str(file.resolve()), status.st_size, status.st_mtime_ns
