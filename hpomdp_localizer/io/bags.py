"""Reading ROS 1 and ROS 2 bags of every kind, as one stream of messages."""

from __future__ import annotations

import errno
import re
import shutil
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection
from rosbags.serde import SerdeError

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.io.bag_folders import METADATA, listed_topics, storage_files
from hpomdp_localizer.io.bag_types import decoder, type_name

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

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
    """An open bag: a folder or a bare file; sqlite3, MCAP or ROS 1; split or compressed."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._stack = ExitStack()
        self._readers: list[tuple[Path, _Reader]] = []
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
        for connection in reader.connections:
            if connection.msgcount:
                known = self.topics.get(connection.topic)
                count = connection.msgcount + (known.messages if known else 0)
                self.topics[connection.topic] = Topic(type_name(connection), count)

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
        return sorted(names.union(listed_topics(self.path)))


def bag_files(path: str | Path) -> list[Path]:
    """Every file that the bag at `path` consists of."""
    files = storage_files(Path(path))
    return [*files, files[0].with_name(METADATA)]


def _magic(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(4)
