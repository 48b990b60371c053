"""Bags as a power cut leaves them: what is read must be the start of what was recorded."""

import shutil
import sqlite3
import struct
from contextlib import closing

import numpy as np
import pytest
from click.testing import CliRunner
from rosbags import rosbag1
from support import bags

from hpomdp_localizer.cli.main import main
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.io.bags import Bag
from hpomdp_localizer.maps.nav2 import read_map
from hpomdp_localizer.sim.simulator import Lidar, Simulator

OFFICE = shipped("office/map.yaml")
KINDS = {
    "mcap": ("mcap",),
    "mcap, chunks packed": ("mcap", "storage"),
    "mcap, file packed": ("mcap", "file"),
    "sqlite3": ("sqlite3",),
    "sqlite3, messages packed": ("sqlite3", "message"),
    "ros1": ("ros1",),
}


@pytest.fixture(scope="module")
def records():
    """Over a megabyte, which makes more than one chunk, of scans that take more than one page."""
    robot = Simulator(read_map(OFFICE), (21.0, 8.0, 0.5), lidar=Lidar(beams=1440))
    return bags.recording(robot.step(0, 0.3) for _ in range(220))


def storage_file(folder, records, storage, *how):
    bag = bags.write_recording(
        folder / ("a.bag" if storage == "ros1" else "a"), records, storage, *how
    )
    return bag if bag.is_file() else next(bag.glob("a*.*"))


def read(path):
    """The scans, as bytes, and the complaints."""
    skipped = []
    with Bag(path) as bag:
        scans = [scan.ranges.tobytes() for *_, scan in bag.messages(["/scan"], skipped.append)]
        assert len(scans) == bag.topics["/scan"].messages
    return scans, skipped


def scans_in(records):
    return [body.ranges.tobytes() for topic, _, body in records if topic == "/scan"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("zeroed", [False, True], ids=["cut", "zeroed"])
def test_what_is_whole_is_read_and_the_loss_reported(kind, zeroed, records, tmp_path):
    file, recorded = storage_file(tmp_path, records, *KINDS[kind]), scans_in(records)
    whole = file.read_bytes()
    for share in np.random.default_rng(0).uniform(0.3, 0.98, 6):
        size = int(share * len(whole)) // 4096 * 4096 if zeroed else int(share * len(whole))
        content = whole[:size].ljust(len(whole) if zeroed else 0, b"\0")
        file.write_bytes(content)
        scans, (complaint,) = read(file)
        assert scans == recorded[: len(scans)]
        assert len(scans) > (share - 0.15) * len(recorded)
        assert f"{file.name}: it is cut short" in complaint
        assert file.read_bytes() == content


@pytest.mark.parametrize("kind", ["mcap", "sqlite3", "ros1"])
def test_a_cut_before_the_first_scan_is_one_line(kind, records, tmp_path):
    file = storage_file(tmp_path, records[:3], *KINDS[kind])
    whole = file.read_bytes()
    for size in (0, 3, 10, 17, 100, 1000, 4200):
        file.write_bytes(whole[:size])
        with pytest.raises(HpomdpError, match=rf"\A.*{file.name}.*\Z"), Bag(file) as bag:
            raise bag.error("no scans")


@pytest.mark.parametrize("compression", ["BZ2", "LZ4", None])
def test_a_ros1_recorder_that_never_closed_its_chunk(compression, records, tmp_path):
    file = tmp_path / "a.bag"
    with rosbag1.Reader(storage_file(tmp_path, records, "ros1").rename(tmp_path / "b")) as old:
        writer = rosbag1.Writer(file)
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
        with writer:
            (scan,) = (each for each in old.connections if each.topic == "/scan")
            new = writer.add_connection(
                "/scan", scan.msgtype, msgdef=scan.msgdef.data, md5sum=scan.digest
            )
            for _, received, data in old.messages([scan]):
                writer.write(new, received, data)
    with rosbag1.Reader(file) as reader:
        last = reader.chunks[max(reader.chunks)]
    content = bytearray(file.read_bytes()[: last.datapos + last.datasize // 2])
    struct.pack_into("<I", content, last.datapos - 4, 0)
    file.unlink()
    file.with_suffix(".bag.active").write_bytes(content)
    scans, skipped = read(tmp_path)
    assert len(skipped) == 1 and len(scans) > 150 and scans == scans_in(records)[: len(scans)]


def test_messages_that_are_left_in_sqlites_log_are_read(records, tmp_path):
    file = storage_file(tmp_path, records[:31], "sqlite3")
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        with database:
            columns = "topic_id, timestamp, data"
            database.execute(f"INSERT INTO messages ({columns}) SELECT {columns} FROM messages")
        crashed = shutil.copytree(file.parent, tmp_path / "crashed")
    before = {path: path.read_bytes() for path in crashed.iterdir()}
    assert read(crashed) == (2 * scans_in(records[:31]), [])
    assert {path: path.read_bytes() for path in crashed.iterdir()} == before


@pytest.mark.parametrize("last", [b"", bytes(4096), b"\x89MCAP0\r\n\x01"])
def test_a_split_bag_whose_last_file_was_only_begun(last, records, tmp_path):
    file = storage_file(tmp_path, records[:31], "mcap")
    (file.parent / "metadata.yaml").unlink()
    file.rename(file.with_name("a_0.mcap"))
    file.with_name("a_1.mcap").write_bytes(last)
    scans, (complaint,) = read(file.parent)
    assert scans == scans_in(records[:31]) and "a_1.mcap" in complaint


def test_replay_writes_the_poses_that_there_are_and_says_what_is_missing(records, tmp_path):
    file = storage_file(tmp_path, records[:91], "mcap")
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    out = tmp_path / "poses.csv"
    arguments = ["replay", file.parent, "--map", OFFICE, "--out", out, "--no-picture"]
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0 and "a.mcap: it is cut short" in result.output
    assert len(out.read_text().splitlines()) > 10
