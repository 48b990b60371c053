"""What real robots send, from a bag to the real localiser's poses."""

import math
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from support import bags

from hpomdp_localizer import Localizer
from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.io.bag_frames import BagFrames
from hpomdp_localizer.io.bags import Bag
from hpomdp_localizer.io.feeding import filtered
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.robot.frame import SECOND
from hpomdp_localizer.sim.simulator import Lidar, Simulator

LATE = 40  # a scan by which the robot has long been found


@pytest.fixture(scope="module")
def localizer():
    return Localizer.from_map(shipped("office/map.yaml"))


@pytest.fixture
def replay(localizer, tmp_path_factory):
    def run(records, **wiring):
        localizer.reset()
        with Bag(bags.write_recording(tmp_path_factory.mktemp("bag") / "bag", records)) as bag:
            return list(filtered(localizer, BagFrames(bag, Wiring(**wiring))))

    return run


@pytest.fixture(scope="module")
def drive(localizer):
    """Gives the frames of one drive out of an office, with any sensors, and the true poses."""

    def run(*lidars):
        robot = Simulator(localizer.model.building, (3.8, 2.5, 1.5), period=0.25)
        frames, truth = [], []
        for snapshot in robot.go_to(11.0, 5.0):
            frames.append(
                bags.as_frame(snapshot, scans=tuple(map(robot.scan, lidars or [Lidar()])))
            )
            truth.append(snapshot.pose)
        return frames, truth

    return run


def misses(rows, poses):
    return np.array([math.hypot(*row.pose.to(pose)) for row, pose in zip(rows, poses, strict=True)])


def assert_follows(rows, truth, within=0.1):
    assert all(row.localized for row in rows[LATE:])
    assert misses(rows[LATE:], truth[LATE:]).max() < within


def with_scans(frames, change):
    changed = enumerate(frames)
    return [replace(frame, scans=(change(number, *frame.scans),)) for number, frame in changed]


@pytest.mark.parametrize(
    "lidar",
    [
        Lidar(),
        Lidar(upside_down=True),
        Lidar(mount=Pose(0.0, 0.0, 1.6)),
        Lidar(mount=Pose(0.15, -0.1, -2.0), upside_down=True),
    ],
    ids=["upright", "upside down", "turned", "off centre"],
)
def test_a_lidar_may_be_mounted_anyhow(lidar, drive, replay):
    frames, truth = drive(lidar)
    assert_follows(replay(bags.recording(frames)), truth)


def test_two_lidars_give_the_poses_of_one(drive, replay):
    front, rear = (Lidar(90, 3.0, mount=mount) for mount in (Pose(0.15), Pose(-0.15, 0.0, 3.1)))
    frames, truth = drive(front, rear)
    rows = replay(bags.recording(frames), scan_topics=("scan", "scan_1"))
    assert len(rows) == 2 * len(frames)
    assert_follows(rows[1::2], truth)


def test_a_lidar_of_16_rings_is_found_by_type_and_does_as_well_as_a_planar_one(drive, replay):
    (frames, truth), (exact, _) = drive(), drive(Lidar(noise=0.0))
    random = np.random.default_rng(0)
    clouds = (bags.rings(frame.scans[0], noise=0.02, random=random) for frame in exact)
    rows = replay(list(bags.as_clouds(bags.recording(frames), clouds)))
    assert_follows(rows, truth)
    planar = misses(replay(bags.recording(frames)), truth)[LATE:].mean()
    assert misses(rows, truth)[LATE:].mean() < planar + 0.01


def test_a_ring_of_range_sensors_is_found_by_type_and_keeps_track(drive, replay, localizer):
    ring = [Lidar(1, mount=Pose(yaw=n * math.tau / 16).compose(Pose(0.1))) for n in range(16)]
    frames, truth = drive(*ring)
    rows = replay(bags.recording(frames))
    assert len(rows) == len(frames)
    assert misses(rows[-1:], truth[-1:]) < 0.4


def backwards(_, scan):
    last = scan.angle_min + scan.angle_increment * (len(scan.ranges) - 1)
    turned = {"angle_min": last, "angle_increment": -scan.angle_increment}
    return replace(scan, ranges=scan.ranges[::-1], **turned)


def from_zero(_, scan):
    return replace(scan, ranges=np.roll(scan.ranges, 180), angle_min=scan.angle_min + math.pi)


def ragged(number, scan):
    return replace(scan, ranges=scan.ranges[: 360 - number % 3])


@pytest.mark.parametrize("change", [backwards, from_zero, ragged])
def test_beams_may_come_in_any_order_and_number(change, drive, replay):
    frames, _ = drive()
    records = bags.recording(with_scans(frames, change))
    for topic, _, message in records:
        if topic == "/scan":
            message.angle_max = message.angle_min + 1  # drivers get this wrong
    assert_follows(replay(records), [row.pose for row in replay(bags.recording(frames))], 0.03)


def test_readings_that_say_nothing_are_left_out(drive, replay):
    def spoilt(number, scan):
        ranges = scan.ranges.copy()
        every = 1 if LATE < number < LATE + 5 else 3
        ranges[::every] = np.resize([np.nan, -np.inf, 0.0], len(ranges[::every]))
        return replace(scan, ranges=ranges)

    frames, truth = drive()
    rows = replay(bags.recording(with_scans(frames, spoilt)))
    assert misses(rows[LATE:], truth[LATE:]).max() < 0.15
    assert rows[-1].localized


def spoil(topic, message, fault):
    message = deepcopy(message)
    if (topic, fault) == ("/scan", "empty ranges"):
        message.ranges = message.ranges[:0]
    elif (topic, fault) == ("/scan", "no range_max"):
        message.range_max = 0.0
    elif (topic, fault) == ("/odom", "NaN odometry"):
        message.pose.pose.position.x = math.nan
    elif (topic, fault) == ("/odom", "zero quaternion"):
        message.pose.pose.orientation.z = message.pose.pose.orientation.w = 0.0
    else:
        return None
    return message


@pytest.mark.parametrize(
    "fault", ["empty ranges", "no range_max", "NaN odometry", "zero quaternion"]
)
def test_bad_messages_change_nothing_and_cost_one_warning(fault, drive, replay, caplog):
    clean, records = bags.recording(drive()[0], odometry_on=["odom"]), []
    for topic, received, message in clean:
        if bad := spoil(topic, message, fault):
            records.append((topic, received, bad))
        records.append((topic, received, message))
    assert replay(records) == replay(clean)
    assert len(caplog.records) == 1


def test_static_transforms_may_be_two_seconds_late_and_frames_start_with_a_slash(drive, replay):
    clean = bags.recording(drive()[0])
    records = [(t, time + 2 * SECOND * (t == "/tf_static"), deepcopy(m)) for t, time, m in clean]
    for topic, _, message in records:
        if topic != "/tf_static":
            for stamped in getattr(message, "transforms", [message]):
                stamped.header.frame_id = f"/{stamped.header.frame_id}"
    assert replay(sorted(records, key=lambda record: record[1])) == replay(clean)


def test_odometry_that_jumps_back_to_zero_is_not_motion(drive, replay):
    frames, truth = drive()
    zero = frames[LATE + 5].odometry
    frames[LATE + 5 :] = [replace(f, odometry=zero.to(f.odometry)) for f in frames[LATE + 5 :]]
    assert_follows(replay(bags.recording(frames)), truth, within=0.2)


@pytest.mark.parametrize("mounts", ["/tf_static", "/tf", None])
def test_a_bag_with_no_odometry_is_followed_by_its_scans_and_says_so(mounts, drive, replay, caplog):
    frames, truth = drive()
    records = [
        (mounts if topic == "/tf_static" else topic, received, message)
        for topic, received, message in bags.recording(frames, odometry_on=())
    ]
    assert_follows(replay([record for record in records if record[0]]), truth)
    assert "taken from its scans alone" in caplog.text


def test_two_publishers_of_odometry_leave_the_pose_right_and_are_named(drive, replay, caplog):
    frames, truth = drive()
    records = bags.recording(frames, odometry_on=["tf"])
    for number, frame in enumerate(frames):
        rival = frame.odometry.compose(Pose(number / 20))
        records.append(
            ("/tf", frame.nanoseconds + 1, bags.tf(frame.nanoseconds, "odom", "base_link", rival))
        )
    assert_follows(replay(sorted(records, key=lambda record: record[1])), truth)
    assert "two nodes" in caplog.text


def stamped_earlier(frames):
    """Records whose stamps are 10 s behind the times at which they were received."""
    earlier = [replace(frame, nanoseconds=frame.nanoseconds - 10 * SECOND) for frame in frames]
    return [(topic, time + 10 * SECOND, body) for topic, time, body in bags.recording(earlier)]


def test_timing_restarts_when_the_clock_jumps_back(drive, replay):
    frames, truth = drive()
    rows = replay(bags.recording(frames[:LATE]) + stamped_earlier(frames[LATE:]))
    assert rows[LATE].nanoseconds == frames[LATE + 1].nanoseconds - 10 * SECOND
    assert len(rows) == len(frames) - 1  # the first old stamp could have been a late message
    assert misses(rows[LATE:], truth[LATE + 1 :]).max() < 0.3
    assert rows[-1].localized


def test_one_late_message_of_each_kind_is_skipped(drive, replay):
    frames, _ = drive()
    late = stamped_earlier([replace(frames[0], nanoseconds=frames[LATE].nanoseconds - 1)])
    records = bags.recording(frames[:LATE]) + late + bags.recording(frames[LATE:])
    assert replay(records) == replay(bags.recording(frames))


@pytest.mark.parametrize("variances", [(0, 0, 0), (-1, 1, 1), (math.nan, 1, 1)])
def test_a_pose_cue_with_no_covariance_changes_nothing(variances, drive, replay, caplog):
    clean = bags.recording(drive()[0])
    cues = [("/pose_cue", time, bags.pose_cue(time, Pose(9, 5), variances)) for _, time, _ in clean]
    assert replay(sorted(clean + cues[::20], key=lambda record: record[1])) == replay(clean)
    assert len(caplog.records) == 1


def test_a_cue_of_an_unknown_place_is_skipped(drive, replay, caplog):
    frames, truth = drive()
    frames[LATE] = replace(frames[LATE], cue={"grond": 1.0})
    assert_follows(replay(bags.recording(frames)), truth)
    assert "did you mean 'ground'?" in caplog.text
