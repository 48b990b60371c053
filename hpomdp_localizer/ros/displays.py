"""What RViz draws around the belief over cells."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.publisher import Publisher
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from hpomdp_localizer.robot.estimate import Estimate
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.ros.conversions import cells_message
from hpomdp_localizer.ros.localizer.part import Context, Part
from hpomdp_localizer.ros.markers import belief_markers, doorway_markers
from hpomdp_localizer.ros.qos import LATCHED
from hpomdp_localizer.views.scenery import Scenery, scenery_of

PERIOD = 0.5  # seconds between displays, at least


class Displays(Part):
    """Draws on a timer, away from the scans, and only what has changed and is being watched."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._belief = self.publisher(MarkerArray, "~/display/belief", LATCHED)
        self._drawers: dict[Publisher, Callable[[Header, Scenery], Any]] = {
            self.publisher(PointCloud2, "~/display/outline", LATCHED): _outline_cloud,
            self.publisher(MarkerArray, "~/display/doorways", LATCHED): doorway_markers,
            self._belief: self._belief_markers,
        }
        self._stale: set[Publisher] = set()
        self._scenery: Scenery | None = None
        self.every(PERIOD, self._draw)

    def on_model(self) -> None:
        self._scenery, self._stale = None, set(self._drawers)

    def on_estimate(self, frame: Frame, estimate: Estimate) -> None:
        self.on_belief()

    def on_belief(self) -> None:
        if self.whereabouts.localizer:
            self._stale.add(self._belief)

    def _draw(self) -> None:
        for publisher in [each for each in self._stale if each.get_subscription_count()]:
            assert self.whereabouts.localizer
            self._stale.remove(publisher)
            self._scenery = self._scenery or scenery_of(self.whereabouts.localizer)
            # With no stamp, RViz draws it whatever the clock says.
            publisher.publish(self._drawers[publisher](self.map_header(0), self._scenery))

    def _belief_markers(self, head: Header, scenery: Scenery) -> MarkerArray:
        localizer = self.whereabouts.localizer
        assert localizer
        places, hypotheses = localizer.place_belief(), localizer.hypotheses()
        return belief_markers(head, scenery, places, hypotheses, self.whereabouts.localized)


def _outline_cloud(head: Header, scenery: Scenery) -> PointCloud2:
    return cells_message(head, np.column_stack([scenery.outline, np.zeros(len(scenery.outline))]))
