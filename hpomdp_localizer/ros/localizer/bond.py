"""The heartbeat that Nav2's lifecycle manager expects of an active node."""

from __future__ import annotations

import time
import uuid
from functools import partial

from hpomdp_localizer.ros.conversions import header
from hpomdp_localizer.ros.localizer.heartbeat import Heartbeat
from hpomdp_localizer.ros.localizer.part import Context, Part
from hpomdp_localizer.ros.qos import NEWEST

HEARTBEAT_PERIOD = 0.1  # seconds, as in Nav2's own nodes
HEARTBEAT_TIMEOUT = 4.0


class Bond(Part):
    """Our half of a bond under the node's name, for as long as the node is active.

    It only speaks. Like Nav2's servers, the node has nothing to do when the manager falls silent.
    bondpy would stop beating then, and also when other servers' beats crowd out the manager's.
    """

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        try:
            from bond.msg import Status
        except ImportError:
            self.log.warning(
                "no package bond: install it, or set the lifecycle manager's bond_timeout to 0"
            )
            return
        self._status = partial(
            Status,
            id=self.node.get_name(),
            instance_id=str(uuid.uuid4()),
            heartbeat_period=HEARTBEAT_PERIOD,
            heartbeat_timeout=HEARTBEAT_TIMEOUT,
        )
        self._publisher = Heartbeat(self, Status, "bond", NEWEST)
        self.every(HEARTBEAT_PERIOD, self._beat)
        self.scope.callback(self._beat, active=False)

    def _beat(self, active: bool = True) -> None:
        self._publisher.publish(self._status(header=header(time.monotonic_ns(), ""), active=active))
