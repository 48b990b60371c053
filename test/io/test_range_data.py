"""Point clouds, laid out as their drivers do, against the exact ranges of a round room."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import bags

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.view import RETURNED, X, Y
from hpomdp_localizer.io.message_path import MessagePath
from hpomdp_localizer.io.wiring import Input, Wiring
from hpomdp_localizer.robot.frame import SECOND
from hpomdp_localizer.robot.rays import rays_of
from hpomdp_localizer.robot.scan import Scan

CENTRE, RADIUS, HEIGHT = np.array([2.0, -1.0]), 9.0, 0.5
STAMP = bags.EPOCH
ANGLES = np.linspace(-math.pi, math.pi, 512, endpoint=False)
SHARES = np.linspace(0, 1, len(ANGLES), endpoint=False)  # of the sweep


def room(poses=np.zeros((len(ANGLES), 3)), angles=ANGLES, **options):  # noqa: B008
    """(rings, beams, 3) the wall, floor and ceiling, with each beam measured from its own pose."""
    to_centre = CENTRE - poses[:, :2]
    heading = poses[:, 2] + angles
    along = to_centre[:, 0] * np.cos(heading) + to_centre[:, 1] * np.sin(heading)
    ranges = along + np.sqrt(RADIUS**2 - (to_centre**2).sum(axis=1) + along**2)
    return bags.rings(Scan(ranges, angles[0], angles[1] - angles[0], 0.1, 30.0), **options)


def received(*clouds, turn=Rotation.identity(), velocity=Pose(), **wiring):  # noqa: B008
    """The frames and the warnings."""
    warnings = []
    path = MessagePath(Wiring(**wiring), warnings.append)
    mount = bags.tf(0, "base_link", "laser")
    mount.transforms[0].transform.translation.z = HEIGHT
    mount.transforms[0].transform.rotation = bags.message(
        "geometry_msgs/Quaternion", *turn.as_quat()
    )
    path.receive(Input("tf_static", "/tf_static"), mount, STAMP)
    for seconds in (-0.2, -0.1, 0.0, 0.1, 0.2):
        pose = Pose(5, 5).compose(Pose(*np.multiply(velocity, seconds)))
        odometry = bags.odometry(STAMP + round(seconds * SECOND), pose)
        path.receive(Input("odometry", "odom"), odometry, STAMP)
    frames = [
        frame for cloud in clouds for frame in path.receive(Input("scan", "points"), cloud, STAMP)
    ]
    return frames, warnings


def worst_miss(frame, change=(0.0, 0.0, 0.0), at=Pose(), least=300):
    rays = rays_of(frame.scans, change)
    assert rays[:, RETURNED].sum() >= least
    return abs(np.hypot(*(at.apply(rays[:, [X, Y]]) - CENTRE).T) - RADIUS).max()


DOUBLES = bags.point_layout(40, z=("f8", 1), y=("f8", 9), flags=("i1", 0), x=("f8", 30))
BIG_ENDIAN = bags.point_layout(12, x=(">f4", 0), y=(">f4", 4), z=(">f4", 8))


@pytest.mark.parametrize("layout", [bags.VELODYNE, bags.OUSTER, bags.LIVOX, DOUBLES, BIG_ENDIAN])
@pytest.mark.parametrize("shape", ["organised", "padded rows", "flat", "wrong row_step"])
def test_any_layout_gives_the_walls_without_floor_and_ceiling(layout, shape):
    points = room()
    points[:, ::7], points[::3, ::5], points[0, 0] = np.nan, 0.0, np.inf
    points = points.reshape(-1, 3) if shape == "flat" else points
    cloud = bags.point_cloud(STAMP, points, layout, padding=5 * (shape == "padded rows"))
    if shape == "wrong row_step":
        cloud.row_step = 0
    (frame,), warnings = received(cloud)
    assert worst_miss(frame) < 0.02 and not warnings


def test_a_large_cloud_is_thinned_over_all_rings_and_columns():
    points = room(count=128, degrees=45).transpose(1, 0, 2)  # ring by ring within each column
    (frame,), _ = received(bags.point_cloud(STAMP, points.reshape(-1, 3)))
    assert worst_miss(frame, least=len(ANGLES)) < 0.02


@pytest.mark.parametrize(
    "degrees", [(-90, 0, -90), (-110, 0, -90), (180, 0, 0), (0, 40, 10)], ids=str
)
def test_optical_frames_and_tilted_mounts_are_levelled(degrees):
    turn = Rotation.from_euler("xyz", degrees, degrees=True)
    points = turn.inv().apply(room()[:, 200:300].reshape(-1, 3))
    (frame,), _ = received(bags.point_cloud(STAMP, points, bags.REALSENSE), turn=turn)
    assert worst_miss(frame, least=100) < 0.02


def test_the_floor_stays_out_when_the_base_pitches_by_a_degree():
    hall = bags.rings(Scan(np.full(360, 29.0), -math.pi, math.tau / 360, 0.1, 30.0), count=64)
    points = Rotation.from_euler("y", 1, degrees=True).apply(hall.reshape(-1, 3))
    (frame,), _ = received(bags.point_cloud(STAMP, points))
    assert np.nanmin(frame.scans[0].ranges) > 28.9


def test_the_nearest_surface_in_the_band_counts_with_its_noise_averaged():
    points = room(count=64, degrees=5, noise=0.02, random=np.random.default_rng(0))
    points[:, 256] = (1.0, 0.0, 0.2)  # a shelf, 0.7 m up
    cloud = bags.point_cloud(STAMP, points)
    ranges = [received(cloud, cloud_max_height=top)[0][0].scans[0].ranges for top in (1.5, 0.6)]
    assert [np.nanmin(each) < 1.1 for each in ranges] == [True, False]
    points[:, 256] = np.nan
    assert worst_miss(received(bags.point_cloud(STAMP, points))[0][0]) < 0.025


TIMES = {  # the layout, the field, the seconds from the stamp to the first point, and its values
    "Velodyne": (bags.VELODYNE, "time", -0.1, lambda seconds: seconds),
    "Ouster": (bags.OUSTER, "t", 0.0, lambda seconds: seconds * 1e9),
    "Livox": (bags.LIVOX, "timestamp", 0.0, lambda seconds: STAMP + seconds * 1e9),
    "seconds since 1970": (bags.LIVOX, "timestamp", -0.1, lambda seconds: STAMP / 1e9 + seconds),
    "the sensor's clock": (bags.LIVOX, "timestamp", 0.0, lambda seconds: 500 + seconds),
}
VELOCITY = Pose(1.5, 0.0, 1.5)


def swept(driver, shares):
    layout, field, first, values = TIMES[driver]
    seconds = first + 0.1 * shares
    points = room(np.outer(seconds, VELOCITY))
    return bags.point_cloud(STAMP, points, layout, **{field: values(seconds)})


@pytest.mark.parametrize("driver", TIMES)
def test_the_times_of_points_de_skew_them_in_any_order(driver):
    cloud = swept(driver, np.random.default_rng(0).permutation(SHARES))
    assert worst_miss(received(cloud, velocity=VELOCITY)[0][0]) < 0.03
    untimed = replace(cloud, fields=cloud.fields[:3])
    assert worst_miss(received(untimed, velocity=VELOCITY)[0][0]) > 0.15


@pytest.mark.parametrize("driver", ["Velodyne", "Ouster"])
@pytest.mark.parametrize("way", [1, -1], ids=["anticlockwise", "clockwise"])
def test_with_no_odometry_a_spinning_lidars_beams_are_timed_for_the_localiser(driver, way):
    cloud = swept(driver, np.roll(SHARES[::way], 100))
    (frame,), _ = received(cloud, motion="scans")
    seconds = (frame.nanoseconds - STAMP) / SECOND
    assert seconds == pytest.approx(TIMES[driver][2], abs=1e-3)
    frame = replace(frame, scans=(replace(frame.scans[0], scan_time=0.1),))
    change, at = tuple(np.multiply(VELOCITY, 0.1)), Pose(*np.multiply(VELOCITY, seconds))
    assert worst_miss(frame, change, at) < 0.05


FAULTS = {
    "no fields x, y and z": lambda cloud: replace(cloud, fields=cloud.fields[1:]),
    "size": lambda cloud: replace(cloud, data=cloud.data[:-1]),
    "width and height": lambda cloud: replace(cloud, height=2**31),
    "beyond its point_step": lambda cloud: replace(cloud, point_step=11, width=2 * cloud.width),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_bad_cloud_is_skipped_with_one_warning(cause):
    good = bags.point_cloud(STAMP, room())
    frames, (warning,) = received(*[FAULTS[cause](good)] * 3, good)
    assert len(frames) == 1 and cause in warning


def test_an_empty_cloud_is_motion_alone():
    (frame,), warnings = received(bags.point_cloud(STAMP, np.zeros((0, 3))))
    assert not len(rays_of(frame.scans)) and not warnings
