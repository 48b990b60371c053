import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from support import bags

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.io.bag_frames import read_frames
from hpomdp_localizer.io.bags import Bag, zstd
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.robot.frame import SECOND, Frame
from hpomdp_localizer.robot.scan import Scan

SCAN = Scan(np.array([1.0, 2.0, 3.0]), -1.0, 1.0, 0.125, 10.0, Pose(0.25))
DRIVE = [Frame(bags.EPOCH + n * SECOND, Pose(1.0 + n), (SCAN,)) for n in range(12)]
RECORDS = bags.recording(DRIVE)


def content(frames):
    return [(f.nanoseconds, f.odometry, f.scans[0].mount, list(f.scans[0].ranges)) for f in frames]


def renamed(names, records=RECORDS):
    return [(names.get(topic, topic), *rest) for topic, *rest in records]


def without(*topics):
    return [record for record in RECORDS if record[0] not in topics]


def sql(bag, statement):
    with closing(sqlite3.connect(next(bag.glob("*.db3")))) as database, database:
        database.execute(statement)
    return bag


def write(folder, records=RECORDS, *how):
    return bags.write_recording(folder / "bag", records, *how)


def split(folder):
    """Twelve files and no metadata, as after a crash, so that `bag_10` must follow `bag_9`."""
    (folder / "whole").mkdir()
    for number, frame in enumerate(DRIVE):
        records = [record for record in RECORDS if record[1] == frame.nanoseconds]
        part = bags.write_recording(folder / f"bag_{number}", records)
        shutil.move(next(part.glob("*.mcap")), folder / "whole")
    return folder / "whole"


def stale_metadata(folder):
    """It lists only the first part, and a copy under another name lies there too."""
    bag = split(folder)
    shutil.copy(folder / "bag_0/metadata.yaml", bag)
    shutil.copy(bag / "bag_0.mcap", bag / "recovered.mcap")
    return bag


def littered(folder):
    """No metadata, the unpacked copy that `ros2 bag play` leaves, and macOS's hidden file."""
    bag = write(folder, RECORDS, "sqlite3", "file")
    (bag / "metadata.yaml").unlink()
    (bag / "bag.db3").write_bytes(zstd.decompress((bag / "bag.db3.zstd").read_bytes()))
    (bag / "._bag.db3").write_bytes(b"\0\5\x16\7")
    return bag


def bare(folder, name, *how):
    return next(write(folder, RECORDS, *how).glob("bag.*")).rename(folder / name)


KINDS = {
    "stale metadata": stale_metadata,
    "littered": littered,
    "mcap": write,
    "sqlite3": lambda folder: write(folder, RECORDS, "sqlite3"),
    "ros1": lambda folder: bags.write_recording(folder / "a.bag", RECORDS, "ros1"),
    "bare mcap": lambda folder: bare(folder, "A.MCAP"),
    "bare sqlite3": lambda folder: bare(folder, "run #1 50%?.db3", "sqlite3"),
    "bare zstd": lambda folder: bare(folder, "a.db3.zstd", "sqlite3", "file"),
    "metadata": lambda folder: write(folder) / "metadata.yaml",
    "split": split,
    "zstd files": lambda folder: write(folder, RECORDS, "mcap", "file"),
    "zstd messages": lambda folder: write(folder, RECORDS, "sqlite3", "message"),
    "zstd chunks": lambda folder: write(folder, RECORDS, "mcap", "storage"),
    "no definitions": lambda folder: sql(
        write(folder, RECORDS, "sqlite3"), "DELETE FROM message_definitions"
    ),
    "namespace": lambda folder: write(folder, bags.recording(DRIVE, "/robot_1")),
    "other names": lambda folder: write(
        folder,
        renamed({"/scan": "/lidar/front", "/odom": "/wheels"}, bags.recording(DRIVE, "", ["odom"])),
    ),
    "odometry on tf": lambda folder: write(folder, without("/odom")),
    "odometry on a topic": lambda folder: write(folder, without("/tf")),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_bag_gives_the_same_frames(kind, tmp_path):
    assert content(read_frames(KINDS[kind](tmp_path))) == content(DRIVE)


def test_of_two_robots_the_one_whose_scans_are_named_is_followed(tmp_path):
    other = bags.recording([bags.as_frame(frame, odometry=Pose(7.0)) for frame in DRIVE], "/a")
    bag = write(tmp_path, sorted(other + bags.recording(DRIVE, "/b"), key=lambda record: record[1]))
    with pytest.raises(HpomdpError, match="choose among /a/scan, /b/scan with --scan"):
        list(read_frames(bag))
    assert content(read_frames(bag, Wiring(scan_topics=("/b/scan",)))) == content(DRIVE)


@pytest.mark.parametrize("lacking", [("/tf_static",), ("/tf_static", "/tf")])
def test_a_given_mount_stands_in_for_transforms_that_were_not_recorded(lacking, tmp_path):
    frames = read_frames(write(tmp_path, without(*lacking)), Wiring(mount=SCAN.mount))
    assert content(frames) == content(DRIVE)


def test_a_message_that_cannot_be_decoded_is_skipped(tmp_path, caplog):
    last = "(SELECT max(id) FROM messages)"
    bag = sql(
        write(tmp_path, RECORDS, "sqlite3"), f"UPDATE messages SET data = x'00' WHERE id = {last}"
    )
    assert content(read_frames(bag)) == content(DRIVE[:-1])
    assert "/scan: it cannot be decoded" in caplog.text


def lose_file(bag):
    next(bag.glob("*.mcap")).unlink()
    return bag


def no_ranges():
    empty = Scan(np.zeros(0), -1.0, 1.0, 0.1, 10.0)
    return bags.recording([bags.as_frame(frame, scans=(empty,)) for frame in DRIVE])


def skewed():
    late = bags.laser_scan(SECOND, SCAN)
    return [(topic, time, late if topic == "/scan" else body) for topic, time, body in RECORDS]


def two_odometries():
    """Each on a topic of an unusual name, and neither on TF."""
    wheel = "/tf", bags.EPOCH, bags.tf(bags.EPOCH, "base_link", "wheel")
    right = [("/right", *rest) for topic, *rest in RECORDS if topic == "/odom"]
    return [wheel, *renamed({"/odom": "/left"}, without("/tf")), *right]


FAULTS = {
    "no such bag": lambda folder: folder / "nothing",
    "not a bag": lambda folder: folder,
    "not a bag.*did you mean .*/bag": lambda folder: write(folder).parent,
    "is not an MCAP": lambda folder: shutil.copy(__file__, folder / "a.mcap"),
    "the bag is empty": lambda folder: write(folder, []),
    "bag.mcap is missing": lambda folder: lose_file(write(folder)),
    "no scans.*/odom": lambda folder: write(folder, without("/scan")),
    "with --odom.*/left.*/right": lambda folder: write(folder, two_odometries()),
    "'base_link' to 'laser'.*--mount.*/scan": lambda folder: write(folder, without("/tf_static")),
    "skipped 12 x.*ranges.*/scan": lambda folder: write(folder, no_ranges()),
    "skewed clocks.*/scan": lambda folder: write(folder, skewed()),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_bag_that_gives_nothing_is_one_line_with_the_cause_and_the_topics(
    cause, tmp_path, caplog
):
    with pytest.raises(HpomdpError, match=cause) as raised:
        list(read_frames(FAULTS[cause](tmp_path)))
    assert "\n" not in str(raised.value)
    assert not caplog.records


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("rosbag2_mcap_talker", 20),
        ("rosbag2_sqlite3_talker", 20),
        ("rosbag2_mcap_wbag", 6074),
        ("rosbag2_sqlite3_wbag", 6074),
        ("bagel_db3_zstd", 6),
        ("bagel_mcap_zstd", 6),
        ("nav2_turtlebot.mcap", 8197),
        ("pj_tilt_laser.bag", 4093),
    ],
)
def test_public_bags_yield_all_their_messages(name, count, real_data):
    with Bag(real_data / "bags" / "formats" / name) as bag:
        assert sum(1 for _ in bag.messages(bag.topics, pytest.fail)) == count
