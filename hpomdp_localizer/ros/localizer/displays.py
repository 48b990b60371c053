"""What RViz draws around the belief over cells."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np
from geometry_msgs.msg import Point, Vector3
from rclpy.publisher import Publisher
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.robot.estimate import Estimate, Hypothesis
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.ros.conversions import cells_message, set_pose
from hpomdp_localizer.ros.localizer.part import Context, Part
from hpomdp_localizer.ros.qos import LATCHED
from hpomdp_localizer.views import palette
from hpomdp_localizer.views.scenery import Scenery, scenery_of

PERIOD = 0.5  # seconds between displays, at least
MAX_LABELS, MAX_HYPOTHESES = 30, 10  # the likeliest: each marker costs about 50 microseconds
LEAST_SHOWN = 0.005  # what rounds to 0% gets no label
SIGMAS = 2.0  # the reach of an ellipse
_LABEL_HEIGHT, _ARROW_HEIGHT = 0.5, 0.2  # metres above the floor


class Displays(Part):
    """Draws on a timer, away from the scans, and only what has changed and is being watched."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._outline = self.publisher(PointCloud2, "~/display/outline", LATCHED)
        self._doorways = self.publisher(MarkerArray, "~/display/doorways", LATCHED)
        self._belief = self.publisher(MarkerArray, "~/display/belief", LATCHED)
        self._stale: set[Publisher] = set()
        self._scenery: Scenery | None = None
        self._lit: set[float] | None = None  # the elevations that the outline last stressed
        self.every(PERIOD, self._draw)

    def on_model(self) -> None:
        self._scenery = self._lit = None
        self._stale = {self._outline, self._doorways, self._belief}

    def on_estimate(self, frame: Frame, estimate: Estimate) -> None:
        self.on_belief()

    def on_belief(self) -> None:
        self._stale |= {self._outline, self._belief}

    def _draw(self) -> None:
        localizer = self.state.localizer
        due = {publisher for publisher in self._stale if publisher.get_subscription_count()}
        if not (localizer and due):
            return
        self._stale -= due
        self._scenery = scenery = self._scenery or scenery_of(localizer)
        head = self.map_header(0)  # with no stamp, RViz draws it whatever the clock says
        places = localizer.place_belief()
        if self._outline in due and (lit := scenery.likely_elevations(places)) != self._lit:
            self._lit = lit
            self._outline.publish(cells_message(head, scenery.outline_lit_at(lit)))
        if self._doorways in due:
            self._doorways.publish(doorway_markers(head, scenery))
        if self._belief in due:
            hypotheses, localized = localizer.hypotheses(), self.state.localized
            self._belief.publish(belief_markers(head, scenery, places, hypotheses, localized))


def doorway_markers(head: Header, scenery: Scenery) -> MarkerArray:
    """A dot in each doorway, and a line along each lift, stair or move."""
    dots = _marker("doorways", Marker.SPHERE_LIST, palette.DOORWAY, (0.3, 0.3, 0.3))
    lines = _marker("moves", Marker.LINE_LIST, palette.DOORWAY, (0.05, 0, 0))
    for marker, points in ((dots, scenery.doorways), (lines, scenery.moves)):
        marker.points = [Point(x=x, y=y, z=z) for x, y, z in points.reshape(-1, 3).tolist()]
    return _replacing_all(head, [marker for marker in (dots, lines) if marker.points])


def belief_markers(
    head: Header,
    scenery: Scenery,
    places: dict[str, float],
    hypotheses: Sequence[Hypothesis],
    localized: bool,
) -> MarkerArray:
    """Labels for `places`, and an arrow and an ellipse for `hypotheses`; both likeliest first."""
    likely = [path for path in places if places[path] >= LEAST_SHOWN and path in scenery.labels]
    markers = [_label(path, places[path], scenery.labels[path]) for path in likely[:MAX_LABELS]]
    for rank, hypothesis in enumerate(hypotheses[:MAX_HYPOTHESES]):
        if np.isfinite([*hypothesis.pose[:2], *hypothesis.covariance[:2, :2].flat]).all():
            colour = palette.FOUND if localized and rank == 0 else palette.UNSURE
            markers += _hypothesis(hypothesis, scenery.elevation(hypothesis.place), colour)
    return _replacing_all(head, markers)


def _label(path: str, probability: float, position: Floats) -> Marker:
    size = 0.4 + 0.3 * probability
    text = _marker("places", Marker.TEXT_VIEW_FACING, palette.TEXT, (size / 3, 0, size))
    text.text = f"{path.rpartition('/')[2]} {probability:.0%}"
    x, y, z = position
    return _placed(text, Pose(x, y), z + _LABEL_HEIGHT)


def _hypothesis(hypothesis: Hypothesis, elevation: float, colour: palette.Colour) -> list[Marker]:
    pose, opacity = hypothesis.pose, 0.35 + 0.65 * hypothesis.probability
    variances, axes = np.linalg.eigh(hypothesis.covariance[:2, :2])
    minor, major = 2 * SIGMAS * np.sqrt(np.maximum(variances, 1e-6))
    ellipse = _marker("covariances", Marker.CYLINDER, colour, (major, minor, 0.02), opacity / 2)
    tilt = math.atan2(axes[1, 1], axes[0, 1])
    markers = [_placed(ellipse, pose._replace(yaw=tilt), elevation + _ARROW_HEIGHT)]
    if hypothesis.covariance[2, 2] < 1:  # beyond that, or with no heading, an arrow would mislead
        arrow = _marker("hypotheses", Marker.ARROW, colour, (1.0, 0.18, 0.18), opacity)
        markers.append(_placed(arrow, pose, elevation + _ARROW_HEIGHT))
    return markers


def _marker(
    group: str, kind: int, colour: palette.Colour, scale: Iterable[float], opacity: float = 1.0
) -> Marker:
    (red, green, blue), (x, y, z) = colour, map(float, scale)
    return Marker(
        ns=group,
        type=kind,
        color=ColorRGBA(r=red, g=green, b=blue, a=float(opacity)),
        scale=Vector3(x=x, y=y, z=z),
    )


def _placed(marker: Marker, pose: Pose, z: float) -> Marker:
    set_pose(marker.pose, pose)
    marker.pose.position.z = float(z)
    return marker


def _replacing_all(head: Header, markers: list[Marker]) -> MarkerArray:
    markers = [Marker(action=Marker.DELETEALL), *markers]
    for number, marker in enumerate(markers):
        marker.header, marker.id = head, number
    return MarkerArray(markers=markers)
