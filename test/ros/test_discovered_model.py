from sensor_msgs.msg import PointCloud2
from support.bags import write_bag
from support.live import simulator
from support.ros import START_TIMEOUT
from visualization_msgs.msg import MarkerArray

from hpomdp_localizer.ros.qos import LATCHED
from hpomdp_localizer.training.discovery import discover_from_bags


def test_the_node_runs_and_shows_a_model_found_with_no_map(live, robot, tmp_path):
    recorded = simulator()
    bag = write_bag(tmp_path / "bag", [recorded.frame(), *recorded.wander(25)])
    model = discover_from_bags([bag]).model
    model.save(tmp_path / "model.npz")
    live.start(map=tmp_path / "model.npz")
    outlines = live.listen(PointCloud2, "~/display/outline", LATCHED)
    beliefs = live.listen(MarkerArray, "~/display/belief", LATCHED)

    # Scans and odometry are best effort, so no wait here depends on one message arriving.
    drivers = robot().mount()
    drivers.stand_until(lambda: drivers.poses, "a first pose", timeout=START_TIMEOUT)
    for snapshot in drivers.simulator.wander(4):
        drivers.poses.clear()
        drivers.send(snapshot)
        drivers.stand_until(lambda: drivers.poses, "a pose")

    places = live.places()
    known = set(model.root.states) - {"elsewhere"}
    drivers.stand_until(lambda: max(places()[name] for name in known) > 0.7, "a likely place")
    drivers.stand_until(lambda: outlines and beliefs, "the displays")
    assert outlines[-1].width > 0
    assert any(marker.text.startswith("place_") for marker in beliefs[-1].markers)
    assert not any(verdict.data for verdict in drivers.verdicts)
