"""Reading what is whole of a storage file that was never closed, as after a power cut.

Such a file lacks the index that rosbags starts from. Its records are read here from the front, up
to the first that is not whole.
"""

from __future__ import annotations

import bz2
import mmap
import os
import shutil
import sqlite3
import struct
import sys
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from lz4.frame import LZ4FrameDecompressor
from rosbags.interfaces import MessageDefinition, MessageDefinitionFormat

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_CHUNK_BYTES = 2**30  # unpacked

_DECOMPRESSORS: dict[bytes, Any] = {
    b"bz2": bz2.BZ2Decompressor,
    b"lz4": LZ4FrameDecompressor,
    b"zstd": zstd.ZstdDecompressor,
}
_FORMATS = {"ros2msg": MessageDefinitionFormat.MSG, "ros2idl": MessageDefinitionFormat.IDL}
_UNDEFINED = MessageDefinition(MessageDefinitionFormat.NONE, "")
# What the bytes after the last whole record can raise. bz2 has OSError, and lz4 RuntimeError.
_BROKEN = (EOFError, LookupError, OSError, RuntimeError, TypeError, ValueError)
_BROKEN_LIBRARIES = (sqlite3.DatabaseError, struct.error, zstd.ZstdError)

_MCAP_MAGIC, _ROS1_MAGIC = b"\x89MCAP0\r\n", b"#ROSBAG V2.0\n"
_MCAP_SCHEMA, _MCAP_CHANNEL, _MCAP_MESSAGE, _MCAP_CHUNK = 3, 4, 5, 6
_ROS1_MESSAGE, _ROS1_CHUNK, _ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"


class Channel(NamedTuple):
    """The fields of rosbags' Connection that reading needs."""

    id: int
    topic: str
    msgtype: str
    msgdef: MessageDefinition
    msgcount: int = 0


class _Message(NamedTuple):
    channel: int
    received: int  # nanoseconds
    data: bytes


_Records = Iterator[Channel | _Message]


class SalvagedFile:
    """Stands in for rosbags' reader of an .mcap, .bag or .db3 file, which is left as it is."""

    def __init__(self, file: Path, log: Path) -> None:
        """`file` lies in a scratch folder. `log` is where sqlite3's write-ahead log would be."""
        self._file = _mended_copy(file, log) if file.suffix == ".db3" else file
        self.ros1 = file.suffix == ".bag"
        self.whole = False  # whether nothing is known to be lost
        self.seconds = 0.0  # from the first message to the last
        channels: dict[int, Channel] = {}
        counts: Counter[int] = Counter()
        first = None
        for record in self._records():
            if isinstance(record, Channel):
                channels[record.id] = record
            else:
                counts[record.channel] += 1
                first = record.received if first is None else first
                self.seconds = (record.received - first) / 1e9
        self.connections = [each._replace(msgcount=counts[each.id]) for each in channels.values()]

    def messages(self, wanted: Collection[Any]) -> Iterator[tuple[Channel, int, bytes]]:
        """Channel, time of receipt and bytes of the messages on the `wanted` channels."""
        channels = {channel.id: channel for channel in wanted}
        for record in self._records():
            if isinstance(record, _Message) and record.channel in channels:
                yield channels[record.channel], record.received, record.data

    def _records(self) -> _Records:
        with suppress(*_BROKEN, *_BROKEN_LIBRARIES):
            if self._file.suffix == ".db3":
                yield from _sqlite_records(self._file)
                self.whole = True
                return
            with self._file.open("rb") as stream:
                content = mmap.mmap(stream.fileno(), _written_size(self._file), prot=mmap.PROT_READ)
            with content:
                cursor = _Cursor(content)
                if self._file.suffix == ".mcap":
                    cursor.take(len(_MCAP_MAGIC))
                    yield from _mcap_records(cursor, {})
                else:
                    cursor.take(len(_ROS1_MAGIC))
                    yield from _ros1_records(cursor)


class _Cursor:
    """Reads little-endian fields in order, and raises EOFError at one that is not whole."""

    def __init__(self, content: bytes | mmap.mmap) -> None:
        self._content, self._position = content, 0

    @property
    def left(self) -> int:
        return len(self._content) - self._position

    def take(self, size: int) -> bytes:
        if size > self.left:
            raise EOFError
        self._position += size
        return self._content[self._position - size : self._position]

    def numbers(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(f"<{layout}", self.take(struct.calcsize(f"<{layout}")))

    def sized(self) -> bytes:
        """Bytes that follow their length."""
        return self.take(*self.numbers("I"))


def _mcap_records(cursor: _Cursor, schemas: dict[int, tuple[str, MessageDefinition]]) -> _Records:
    while cursor.left:
        kind, size = cursor.numbers("BQ")
        if kind == _MCAP_CHUNK:
            *_, checksum = cursor.numbers("QQQI")
            compression, (size,) = cursor.sized(), cursor.numbers("Q")
            whole = size <= cursor.left
            chunk = _unpacked(cursor, size, compression)
            if whole and checksum not in (0, zlib.crc32(chunk)):
                raise ValueError("the chunk is damaged")
            yield from _mcap_records(_Cursor(chunk), schemas)
            continue
        record = _Cursor(cursor.take(size))
        if kind == _MCAP_MESSAGE:
            channel, _, received, _ = record.numbers("HIQQ")
            yield _Message(channel, received, record.take(record.left))
        elif kind == _MCAP_SCHEMA:
            (number,) = record.numbers("H")
            name, encoding, text = (record.sized().decode() for _ in range(3))
            schemas[number] = name, _definition(encoding, text)
        elif kind == _MCAP_CHANNEL:
            number, schema = record.numbers("HH")
            topic, encoding = (record.sized().decode() for _ in range(2))
            if encoding == "cdr" and schema in schemas:
                yield Channel(number, topic, *schemas[schema])


def _ros1_records(cursor: _Cursor) -> _Records:
    while cursor.left:
        header = _ros1_fields(cursor.sized())
        if header[b"op"] == _ROS1_CHUNK:
            (size,) = cursor.numbers("I")  # 0 until the chunk is closed
            chunk = _unpacked(cursor, size or cursor.left, header[b"compression"])
            yield from _ros1_records(_Cursor(chunk))
            continue
        data = cursor.sized()
        number = int.from_bytes(header.get(b"conn", b""), "little")
        if header[b"op"] == _ROS1_MESSAGE:
            seconds, nanoseconds = struct.unpack("<II", header[b"time"])
            yield _Message(number, seconds * 10**9 + nanoseconds, data)
        elif header[b"op"] == _ROS1_CONNECTION:
            fields = _ros1_fields(data)
            definition = _definition("ros2msg", fields[b"message_definition"].decode())
            name = fields[b"type"].decode().replace("/", "/msg/")
            yield Channel(number, header[b"topic"].decode(), name, definition)


def _ros1_fields(header: bytes) -> dict[bytes, bytes]:
    cursor, fields = _Cursor(header), {}
    while cursor.left:
        name, _, value = cursor.sized().partition(b"=")
        fields[name] = value
    return fields


def _sqlite_records(file: Path) -> _Records:
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA writable_schema = ON")  # opens a file shorter than its header says
        definitions = {}
        with suppress(sqlite3.OperationalError):  # Humble's bags have none
            columns = "topic_type, encoding, encoded_message_definition"
            query = f"SELECT {columns} FROM message_definitions"
            definitions = {name: _definition(*rest) for name, *rest in database.execute(query)}
        for number, topic, name in database.execute("SELECT id, name, type FROM topics"):
            yield Channel(number, topic, name, definitions.get(name, _UNDEFINED))
        query = "SELECT topic_id, timestamp, data FROM messages ORDER BY id"
        for channel, received, data in database.execute(query):
            yield _Message(channel, int(received), bytes(data))


def _mended_copy(file: Path, log: Path) -> Path:
    """The database's whole pages, beside a copy of its log, which opening it merges."""
    copy = Path(shutil.copyfile(file, file.with_stem("mended")))
    with copy.open("rb") as stream:
        page = max(int.from_bytes(stream.read(18)[16:], "big"), 1)
    page = 2**16 if page == 1 else page  # as the header writes its largest size
    pages = min(copy.stat().st_size // page, -(-_written_size(copy) // page))
    os.truncate(copy, pages * page)
    if log.is_file():
        shutil.copyfile(log, f"{copy}-wal")
    return copy


def _written_size(file: Path) -> int:
    """Bytes before the zeros with which a file system fills what never reached the disk."""
    block, end = 2**20, file.stat().st_size
    with file.open("rb") as stream:
        while end:
            start = stream.seek(max(end - block, 0))
            if written := stream.read(end - start).rstrip(b"\0"):
                return start + len(written)
            end = start
    return 0


def _unpacked(cursor: _Cursor, size: int, compression: bytes) -> bytes:
    """The next `size` bytes, or as many as there are, decompressed as far as they go."""
    packed = cursor.take(min(size, cursor.left))
    if compression in (b"", b"none"):
        return packed
    return _DECOMPRESSORS[compression]().decompress(packed, MAX_CHUNK_BYTES)


def _definition(encoding: str, text: str) -> MessageDefinition:
    return MessageDefinition(_FORMATS[encoding], text) if encoding in _FORMATS else _UNDEFINED
