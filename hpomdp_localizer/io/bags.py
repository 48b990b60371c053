"""Reading ROS 1 and ROS 2 bags of every kind, as one stream of messages."""

from __future__ import annotations

import errno
import re
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection
from rosbags.serde import SerdeError

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.yaml_file import read_yaml
from hpomdp_localizer.io.bag_types import decoder, type_name

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_STORAGE = re.compile(r".*\.(bag|(db3|mcap)(\.zstd)?)$", re.IGNORECASE)
_MAGIC = {b"#ROS": ".bag", b"SQLi": ".db3", b"\x89MCA": ".mcap"}
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_LISTED_TOPICS = 30
_NOT_THE_BAG = (errno.EACCES, errno.EMFILE, errno.ENOSPC)
_CURES = {".bag": "rosbag reindex", ".mcap": "mcap recover", ".db3": "sqlite3's .recover"}

_Reader = rosbag1.Reader | rosbag2.Reader


class Topic(NamedTuple):
    """A topic that has messages in a bag."""

    type: str
    messages: int


class Bag:
    """An open bag: a folder or a bare file; sqlite3, MCAP or ROS 1; split or compressed.

    The storage files are read themselves. A folder's metadata only says which they are, since it
    is missing after a crash and need not agree with them.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._stack = ExitStack()
        self._readers: list[tuple[Path, _Reader]] = []
        self.topics: dict[str, Topic] = {}
        with ExitStack() as on_failure:
            on_failure.enter_context(self._stack)
            for file in _storage_files(self.path):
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
        return HpomdpError(f"{self.path}: {cause}{listing}")

    def messages(
        self, topics: Collection[str], skip: Callable[[str], object]
    ) -> Iterator[tuple[str, int, Any]]:
        """Topic, time of receipt in nanoseconds, and message, in the order of recording.

        `skip` is told of each message that cannot be decoded.
        """
        typed = {(topic, self.topics[topic].type) for topic in topics}
        for file, reader in self._readers:
            wanted = [each for each in reader.connections if (each.topic, type_name(each)) in typed]
            decoders = {each.id: self._decoder(each, reader) for each in wanted}
            for connection, received, raw in self._raw_messages(file, reader, wanted):
                try:
                    data = zstd.decompress(raw) if raw[:4] == _ZSTD_MAGIC else raw
                    message = decoders[connection.id](data)
                except (SerdeError, zstd.ZstdError):
                    skip(f"a message on {connection.topic}: it cannot be decoded")
                else:
                    yield connection.topic, received, message

    def _decoder(self, connection: Connection, reader: _Reader) -> Callable[[bytes], Any]:
        try:
            return decoder(connection, ros1=isinstance(reader, rosbag1.Reader))
        except HpomdpError as error:
            raise self.error(f"cannot read {connection.topic}: {error}") from error

    def _raw_messages(
        self, file: Path, reader: _Reader, wanted: list[Connection]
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
        if log.is_file() and log.stat().st_size:
            raise self.error(
                f"{file.name} is cut short or still being recorded: messages are left in "
                f"{log.name}, which opening it once with sqlite3 merges"
            )
        with self._reading(file):
            plain = self._plain(file)
            reader = rosbag1.Reader(plain) if plain.suffix == ".bag" else rosbag2.Reader(plain)
            self._stack.enter_context(reader)
        self._readers.append((file, reader))
        counts = Counter({name: topic.messages for name, topic in self.topics.items()})
        for connection in reader.connections:
            if connection.msgcount:
                counts[connection.topic] += connection.msgcount
                self.topics[connection.topic] = Topic(
                    type_name(connection), counts[connection.topic]
                )

    def _plain(self, file: Path) -> Path:
        """The file unpacked, under a name that rosbags takes: it goes by suffix, and into a URI."""
        plain = Path(self._stack.enter_context(TemporaryDirectory(prefix="hpomdp-")), "storage")
        if _magic(file) == _ZSTD_MAGIC:
            with zstd.open(file) as packed, plain.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
        else:
            plain.symlink_to(file.resolve())
        if suffix := _MAGIC.get(_magic(plain)):
            return plain.rename(plain.with_suffix(suffix))
        cause = "is not an MCAP, sqlite3 or ROS 1 bag" if file.stat().st_size else "is empty"
        raise self.error(f"{file.name} {cause}")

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
        for entry in _metadata(self.path).get("topics_with_message_count") or ():
            if isinstance(entry, dict) and isinstance(entry.get("topic_metadata"), dict):
                names.add(str(entry["topic_metadata"].get("name")))
        return sorted(names)


def bag_files(path: str | Path) -> list[Path]:
    """Every file that the bag at `path` consists of."""
    files = _storage_files(Path(path))
    return [*files, files[0].with_name("metadata.yaml")]


def _storage_files(path: Path) -> list[Path]:
    if not path.exists():
        raise HpomdpError(f"{path}: no such bag")
    if path.name == "metadata.yaml":
        path = path.parent
    if not path.is_dir():
        return [path]
    present = [file for file in path.iterdir() if _STORAGE.match(file.name)]
    named = _metadata(path).get("relative_file_paths")
    files = [path / Path(str(name)).name for name in named] if isinstance(named, list) else []
    missing = [file.name for file in files if not file.is_file()]
    if missing and len(present) < len(files):
        raise HpomdpError(f"{path}: the bag is incomplete: {', '.join(missing)} is missing")
    if missing or not files:  # renamed by hand, or the recorder crashed before it wrote the list
        files = sorted(present, key=_recording_order)
    if not files:
        raise HpomdpError(f"{path}: not a bag: the folder has no .mcap, .db3 or .bag file")
    return files


def _recording_order(file: Path) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", file.name)]


def _metadata(path: Path) -> dict[str, Any]:
    """What a folder's metadata.yaml says; nothing if it is absent or unreadable."""
    try:
        information = read_yaml(path / "metadata.yaml")["rosbag2_bagfile_information"]
    except (HpomdpError, KeyError, TypeError):
        return {}
    return information if isinstance(information, dict) else {}


def _magic(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(4)
