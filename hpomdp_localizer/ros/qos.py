"""The kinds of delivery that the nodes use."""

from rclpy.duration import Duration
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

RELIABLE = QoSProfile(depth=10)
# A beat that is lost while a map floods the transport does not hold up the next.
NEWEST = QoSProfile(depth=1)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
BULK = QoSProfile(depth=2)
TRANSFORMS = QoSProfile(depth=100)
STATIC_TRANSFORMS = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)

# A best-effort subscriber hears reliable publishers too. A slow step drops old scans, so that no
# backlog forms, and keeps the odometry that the next scan needs.
SENSOR = QoSProfile(depth=5, reliability=ReliabilityPolicy.BEST_EFFORT)
MOTION = QoSProfile(depth=200, reliability=ReliabilityPolicy.BEST_EFFORT)

# How long a closing publisher waits for its subscribers to acknowledge its last message. They drop
# one that reaches them after the news that its publisher is gone.
LAST_WORD = Duration(seconds=0.5)
