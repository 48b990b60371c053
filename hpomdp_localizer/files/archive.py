"""The container of model files: a zip of NumPy arrays with a JSON header, and no pickle."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.atomic import replacing

FORMAT_VERSION = 2  # in which grid models have histories; tables are as in format 1
MAX_BYTES = 8 * 2**30  # unpacked
_HEADER = "hpomdp_header"
_BAD_HEADER = (KeyError, OverflowError, RecursionError, TypeError, ValueError)


class Archive(NamedTuple):
    """A model file's content. `kind` says which leaves it has: "tables" or "grid"."""

    kind: str
    header: dict[str, Any]
    arrays: dict[str, np.ndarray]

    def numbers(self, name: str, shape: tuple, lowest: Any, highest: Any) -> np.ndarray:
        """One of the arrays, as `checked_numbers` gives it."""
        return checked_numbers(self.arrays[name], name, shape, lowest, highest)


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
        return str(json.loads(read_arrays(path, [_HEADER])[_HEADER].tobytes())["kind"])
    except _BAD_HEADER:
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
    arrays = read_arrays(path)
    try:
        header = json.loads(arrays.pop(_HEADER).tobytes())
        version = int(header["version"])
        archive = Archive(str(header["kind"]), dict(header["header"]), arrays)
    except _BAD_HEADER as error:
        raise _damaged(path, error) from error
    if version > FORMAT_VERSION:
        raise HpomdpError(f"{path}: format version {version} needs a newer hpomdp_localizer")
    return archive


def read_arrays(path: str | Path, names: Collection[str] | None = None) -> dict[str, np.ndarray]:
    """The arrays of an .npz file, or those that are named, each checked against its CRC."""
    arrays = {}
    try:
        with zipfile.ZipFile(path) as members:
            if sum(member.file_size for member in members.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to over {MAX_BYTES >> 30} GiB")
            check_members(members)
            for member in members.infolist():
                name = member.filename.removesuffix(".npy")
                if names is None or name in names:
                    with members.open(member) as stream:
                        arrays[name] = np.lib.format.read_array(stream, allow_pickle=False)
                        if stream.read(1):  # the CRC is checked only at a member's end
                            raise ValueError(f"{name} is longer than its shape")
    except Exception as error:  # zipfile and numpy have a dozen kinds for damaged bytes
        raise _damaged(path, error) from error
    return arrays


def check_members(archive: zipfile.ZipFile) -> None:
    """Raise a ValueError for damage to an .npz file's list of members, which no CRC covers."""
    members = archive.infolist()
    # zipfile only warns of two members at one offset, and lets one hide another of the same name.
    # A damaged length makes a comment of the members that follow.
    distinct = min(len({member.header_offset for member in members}), len(set(archive.namelist())))
    if distinct < len(members) or any(member.comment for member in members):
        raise ValueError("its list of members is damaged")


def _damaged(path: str | Path, error: Exception) -> HpomdpError:
    cause = str(error).partition("\n")[0][:200] or type(error).__name__
    return HpomdpError(f"{path}: not a whole model file ({cause})")


def checked_numbers(values: Any, name: str, shape: tuple, lowest: Any, highest: Any) -> np.ndarray:
    """`values` as floats within limits, or a ValueError. None in `shape` stands for any length."""
    array = np.array(values, float)
    fits = all(wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=False))
    if array.ndim != len(shape) or not fits:
        raise ValueError(f"{name} has the wrong shape")
    if not ((array >= lowest) & (array <= highest)).all():
        raise ValueError(f"{name} is out of range")
    return array
