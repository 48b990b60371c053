"""What RViz draws around the belief over cells."""

from __future__ import annotations

from rclpy.publisher import Publisher
from sensor_msgs.msg import PointCloud2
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
        localizer = self.whereabouts.localizer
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
            hypotheses, localized = localizer.hypotheses(), self.whereabouts.localized
            self._belief.publish(belief_markers(head, scenery, places, hypotheses, localized))
