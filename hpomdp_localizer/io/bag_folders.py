"""Which storage files a bag consists of.

A folder's metadata.yaml is only a guide: it is missing after a crash, and stale once files have
been renamed or added by hand.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.yaml_file import read_yaml

METADATA = "metadata.yaml"
_STORAGE = re.compile(r"[^.].*\.(bag(\.active)?|(db3|mcap)(\.zstd)?)$", re.IGNORECASE)


def storage_files(path: Path) -> list[Path]:
    """The files of the bag at `path`, a folder or a bare file, in the order of recording."""
    if not path.exists():
        raise HpomdpError(f"{path}: no such bag")
    if path.name == METADATA:
        path = path.parent
    if not path.is_dir():
        return [path]
    listed, present = _listed(path), _present(path)
    missing = [file.name for file in listed if not file.is_file()]
    if missing and len(present) < len(listed):
        raise HpomdpError(f"{path}: the bag is incomplete: {', '.join(missing)} is missing")
    if listed and not missing:
        series = _series(listed[0])
        return listed + [file for file in present if _series(file) == series and file not in listed]
    if not present:
        inner = min(path.glob(f"*/{METADATA}"), default=None)
        hint = f"; did you mean {inner.parent}?" if inner else ""
        raise HpomdpError(f"{path}: not a bag: the folder has no .mcap, .db3 or .bag file{hint}")
    return present


def listed_topics(folder: Path) -> list[str]:
    """The topics that a folder's metadata names."""
    entries = _metadata(folder).get("topics_with_message_count") or ()
    topics = (entry.get("topic_metadata") for entry in entries if isinstance(entry, dict))
    return [str(topic.get("name")) for topic in topics if isinstance(topic, dict)]


def _listed(folder: Path) -> list[Path]:
    names = _metadata(folder).get("relative_file_paths")
    return [folder / Path(str(name)).name for name in names] if isinstance(names, list) else []


def _present(folder: Path) -> list[Path]:
    """Without the unpacked copies that `ros2 bag play` leaves beside compressed files."""
    names = {file.name for file in folder.iterdir() if _STORAGE.match(file.name)}
    originals = [name for name in names if f"{name}.zstd" not in names]
    return [folder / name for name in sorted(originals, key=_recording_order)]


def _series(file: Path) -> str:
    """What the parts of one split recording have in common: `bag.mcap` for `bag_3.mcap`."""
    return re.sub(r"_\d+\.", ".", file.name)


def _recording_order(name: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def _metadata(folder: Path) -> dict[str, Any]:
    """What a folder's metadata says; nothing if it is absent or unreadable."""
    try:
        information = read_yaml(folder / METADATA)["rosbag2_bagfile_information"]
    except (HpomdpError, KeyError, TypeError):
        return {}
    return information if isinstance(information, dict) else {}
