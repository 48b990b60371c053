"""A digest of the source code on which a function depends, for the keys of caches."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

# Parsing the files would add a tenth of a second to every start. Ruff bans relative imports.
_IMPORT = re.compile(rb"^ *(?:from ([\w.]+) import (\([^)]*\)|.*)|import ([\w.]+))", re.MULTILINE)


def source_digest(function: Callable[..., object]) -> str:
    """SHA-256 of the function's file and of the files of its package that it imports, at any depth.

    Each file is read once in a process, so the digest stays that of the code that was loaded.
    """
    file = Path(function.__code__.co_filename)
    root = file.parents[function.__module__.count(".") + (file.stem == "__init__")]
    digests: dict[Path, bytes] = {}
    unread = [file]
    while unread:
        if (file := unread.pop()) not in digests:
            digests[file], imported = _read(file, root)
            unread += imported
    return hashlib.sha256(b"".join(digests.values())).hexdigest()


@cache
def _read(file: Path, root: Path) -> tuple[bytes, list[Path]]:
    """A file's digest, and the files under `root` that it imports."""
    source = file.read_bytes()
    modules = []
    for parent, members, module in _IMPORT.findall(source):
        modules.append((parent or module).decode())
        modules += [f"{parent.decode()}.{name.decode()}" for name in re.findall(rb"\w+", members)]
    package = file.relative_to(root).parts[0]
    stems = [root / name.replace(".", "/") for name in modules if name.split(".")[0] == package]
    candidates = [
        path for stem in stems for path in (stem.with_suffix(".py"), stem / "__init__.py")
    ]
    return hashlib.sha256(source).digest(), [path for path in candidates if path.is_file()]
