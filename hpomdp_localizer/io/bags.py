"""Reading ROS 1 and ROS 2 bags of every kind, as one stream of messages."""

from __future__ import annotations

import errno
import re
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from rosbags import rosbag1, rosbag2
from rosbags.serde import SerdeError

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.yaml_file import read_yaml
from hpomdp_localizer.io.bag_salvage import SalvagedFile
from hpomdp_localizer.io.bag_types import Connection, decoder, type_name

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_MAGIC = {b"#ROS": ".bag", b"SQLi": ".db3", b"\x89MCA": ".mcap"}
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_LISTED_TOPICS = 30
_NOT_THE_BAG = (errno.EACCES, errno.EMFILE, errno.ENOSPC)
_CURES = {".bag": "rosbag reindex", ".mcap": "mcap recover", ".db3": "sqlite3's .recover"}

_Reader = rosbag1.Reader | rosbag2.Reader | SalvagedFile
METADATA = "metadata.yaml"
_STORAGE = re.compile(r"[^.].*\.(bag(\.active)?|(db3|mcap)(\.zstd)?)$", re.IGNORECASE)


class Topic(NamedTuple):
    """A topic that has messages in a bag."""

    type: str
    messages: int


class Bag:
    """An open bag: a folder or a bare file; sqlite3, MCAP or ROS 1; split or compressed."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._stack = ExitStack()
        self._readers: list[tuple[Path, _Reader]] = []
        self._losses: dict[Path, str] = {}  # what is missing of the files that are not whole
        self.topics: dict[str, Topic] = {}
        with ExitStack() as on_failure:
            on_failure.enter_context(self._stack)
            for file in storage_files(self.path):
                self._open(file)
            if not self.topics:
                raise self.error("the bag is empty")
            on_failure.pop_all()

    def __enter__(self) -> Bag:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def error(self, cause: str) -> HpomdpError:
        """An error that names the bag and the cause, and lists the topics there."""
        names = [f"{name} ({topic.type})" for name, topic in sorted(self.topics.items())]
        names = names or self._declared_topics()
        more = ", ..." if len(names) > _LISTED_TOPICS else ""
        listing = f"; its topics: {', '.join(names[:_LISTED_TOPICS])}{more}" if names else ""
        losses = "".join(f" (skipped {loss})" for loss in self._losses.values())
        return HpomdpError(f"{self.path}: {cause}{losses}{listing}")

    def messages(
        self,
        topics: Collection[str],
        skip: Callable[[str], object],
        needless: Callable[[str, int], bool] = lambda topic, received: False,
    ) -> Iterator[tuple[str, int, Any]]:
        """Topic, time of receipt in nanoseconds, and message, in the order of recording.

        `skip` is told of each message that cannot be decoded, and of each file that is cut short.
        A `needless` message is left out without being decoded.
        """
        for loss in self._losses.values():
            skip(loss)
        typed = {(topic, self.topics[topic].type) for topic in topics}
        for file, reader in self._readers:
            wanted = [each for each in reader.connections if (each.topic, type_name(each)) in typed]
            decoders = {each.id: self._decoder(each, reader) for each in wanted}
            for connection, received, raw in self._raw_messages(file, reader, wanted):
                if needless(connection.topic, received):
                    continue
                try:
                    data = zstd.decompress(raw) if raw[:4] == _ZSTD_MAGIC else raw
                    message = decoders[connection.id](data)
                except (SerdeError, zstd.ZstdError):
                    skip(f"a message on {connection.topic}: it cannot be decoded")
                else:
                    yield connection.topic, received, message

    def _decoder(self, connection: Connection, reader: _Reader) -> Callable[[bytes], Any]:
        ros1 = (
            reader.ros1 if isinstance(reader, SalvagedFile) else isinstance(reader, rosbag1.Reader)
        )
        try:
            return decoder(connection, ros1)
        except HpomdpError as error:
            raise self.error(f"cannot read {connection.topic}: {error}") from error

    def _raw_messages(
        self, file: Path, reader: _Reader, wanted: list[Any]
    ) -> Iterator[tuple[Connection, int, bytes]]:
        missing = sum(connection.msgcount for connection in wanted)
        with self._reading(file):
            for record in reader.messages(wanted) if wanted else ():
                missing -= 1
                yield record
        if missing > 0:
            raise self.error(f"{file.name} is damaged: {missing} of its messages cannot be read")

    def _open(self, file: Path) -> None:
        log = file.with_name(f"{file.name}-wal")
        with self._reading(file):
            plain = self._plain(file)
        if plain is None:
            self._losses.setdefault(file, f"{file.name}: it is empty")
            return
        try:
            # rosbags would pass over the messages that are left in sqlite3's log.
            unmerged = log.is_file() and log.stat().st_size
            reader = self._salvaged(file, plain, log) if unmerged else self._indexed(file, plain)
        except HpomdpError:
            reader = self._salvaged(file, plain, log)
            if not reader.connections and not self._readers:  # later files are often just begun
                raise
        self._readers.append((file, reader))
        for connection in reader.connections:
            if connection.msgcount:
                known = self.topics.get(connection.topic)
                count = connection.msgcount + (known.messages if known else 0)
                self.topics[connection.topic] = Topic(type_name(connection), count)

    def _indexed(self, file: Path, plain: Path) -> _Reader:
        with self._reading(file):
            reader = rosbag1.Reader(plain) if plain.suffix == ".bag" else rosbag2.Reader(plain)
            self._stack.enter_context(reader)
        return reader

    def _salvaged(self, file: Path, plain: Path, log: Path) -> SalvagedFile:
        reader = SalvagedFile(plain, log)
        if not reader.whole:
            count = sum(channel.msgcount for channel in reader.connections)
            self._losses[file] = (
                f"the end of {file.name}: it is cut short or damaged "
                f"after {count:,} messages and {reader.seconds:.1f} s"
            )
        return reader

    def _plain(self, file: Path) -> Path | None:
        """The file unpacked, under a name that rosbags takes: it goes by suffix, and into a URI.

        None if nothing of it has reached the disk.
        """
        plain = Path(self._stack.enter_context(TemporaryDirectory(prefix="hpomdp-")), "storage")
        if _magic(file) == _ZSTD_MAGIC:
            with zstd.open(file) as packed, plain.open("wb") as unpacked:
                try:
                    while block := packed.read1():
                        unpacked.write(block)
                except (EOFError, zstd.ZstdError):
                    self._losses[file] = f"the end of {file.name}: it is cut short or damaged"
        else:
            plain.symlink_to(file.resolve())
        if suffix := _MAGIC.get(_magic(plain)):
            return plain.rename(plain.with_suffix(suffix))
        if any(_magic(plain)):
            raise self.error(f"{file.name} is not an MCAP, sqlite3 or ROS 1 bag")
        return None

    @contextmanager
    def _reading(self, file: Path) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # rosbags lets out assertions and the errors of its libraries
            if isinstance(error, HpomdpError) or getattr(error, "errno", None) in _NOT_THE_BAG:
                raise
            cure = next((f" (try {cure})" for end, cure in _CURES.items() if end in file.name), "")
            detail = re.sub(r"\S*/storage\.\w+'?", file.name, str(error)) or type(error).__name__
            raise self.error(f"{file.name} is cut short or damaged{cure}: {detail}") from error

    def _declared_topics(self) -> list[str]:
        """The topics of a bag none of whose messages could be counted."""
        names = {each.topic for _, reader in self._readers for each in reader.connections}
        return sorted(names.union(listed_topics(self.path)))


def bag_files(path: str | Path) -> list[Path]:
    """Every file that the bag at `path` consists of."""
    files = storage_files(Path(path))
    return [*files, files[0].with_name(METADATA)]


def _magic(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(4)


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
