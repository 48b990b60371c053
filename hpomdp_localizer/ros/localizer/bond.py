"""The heartbeat that Nav2's lifecycle manager expects of an active node."""

from __future__ import annotations

from hpomdp_localizer.ros.localizer.part import Context, Part

HEARTBEAT_PERIOD = 0.1  # seconds, as in Nav2's own nodes
HEARTBEAT_TIMEOUT = 4.0


class Bond(Part):
    """A bond under the node's name, for as long as the node is active."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        try:
            from bondpy import bondpy
        except ImportError:
            self.log.warning(
                "no bondpy: install it, or set the lifecycle manager's bond_timeout to 0"
            )
            return
        bond = bondpy.Bond(self.node, "bond", self.node.get_name())
        bond.heartbeat_period = HEARTBEAT_PERIOD
        bond.heartbeat_timeout = HEARTBEAT_TIMEOUT
        bond.start()
        # bondpy leaves these with the node, where they would answer the next bond's heartbeats.
        self.scope.callback(self.node.destroy_subscription, bond.sub)
        self.scope.callback(self.node.destroy_publisher, bond.pub)
        self.scope.callback(bond.shutdown)
