"""The container of model files: a zip of NumPy arrays with a JSON header, and no pickle."""

from __future__ import annotations

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.atomic import replacing

FORMAT_VERSION = 1
MAX_BYTES = 8 * 2**30  # unpacked
_HEADER = "hpomdp_header"
_DAMAGE = (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error)


class Archive(NamedTuple):
    """A model file's content. `kind` says which leaves it has: "tables" or "grid"."""

    kind: str
    header: dict[str, Any]
    arrays: Mapping[str, np.ndarray]


def is_archive(path: str | Path) -> bool:
    """Whether the file starts as a model file does, whatever its name."""
    try:
        with Path(path).open("rb") as file:
            return file.read(4) == b"PK\x03\x04"
    except OSError as error:
        raise HpomdpError(f"{path}: {error.strerror}") from error


def archive_kind(path: str | Path) -> str:
    """Which leaves a model file has, read without unpacking its arrays; "" if it is damaged."""
    try:
        with np.load(path, allow_pickle=False) as members:
            return str(json.loads(members[_HEADER].tobytes())["kind"])
    except _DAMAGE:
        return ""


def save_archive(path: str | Path, archive: Archive) -> None:
    """Write `archive` atomically."""
    header = {"version": FORMAT_VERSION, "kind": archive.kind, "header": archive.header}
    text = np.frombuffer(json.dumps(header).encode(), np.uint8)
    members: dict[str, Any] = {_HEADER: text, **archive.arrays}
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, **members)


def load_archive(path: str | Path) -> Archive:
    """Read a whole model file."""
    if not is_archive(path):
        raise HpomdpError(f"{path}: not a model file")
    try:
        with np.load(path, allow_pickle=False) as members:
            if sum(member.file_size for member in members.zip.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to over {MAX_BYTES >> 30} GiB")
            arrays = dict(members)
        header = json.loads(arrays.pop(_HEADER).tobytes())
        version, archive = int(header["version"]), Archive(header["kind"], header["header"], arrays)
    except _DAMAGE as error:
        raise HpomdpError(f"{path}: not a whole model file ({error})") from error
    if version > FORMAT_VERSION:
        raise HpomdpError(f"{path}: format version {version} needs a newer hpomdp_localizer")
    return archive
