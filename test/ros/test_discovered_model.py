from sensor_msgs.msg import PointCloud2
from support.bags import write_bag
from support.live import simulator
from visualization_msgs.msg import MarkerArray

from hpomdp_localizer.training.discovery import discover_from_bags


def test_the_node_runs_and_shows_a_model_found_with_no_map(live, robot, tmp_path):
    recorded = simulator()
    bag = write_bag(tmp_path / "bag", [recorded.frame(), *recorded.wander(25)])
    model = discover_from_bags([bag]).model
    model.save(tmp_path / "model.npz")
    live.start(map=tmp_path / "model.npz")
    drivers = robot().mount().connect()
    drivers.drive(drivers.simulator.wander(4))

    places = live.places()
    known = set(model.root.states) - {"elsewhere"}
    assert max(places()[name] for name in known) > 0.7
    assert live.latched(PointCloud2, "~/display/outline")[-1].width > 0
    beliefs = live.latched(MarkerArray, "~/display/belief")
    assert any(marker.text.startswith("place_") for marker in beliefs[-1].markers)
    assert not any(verdict.data for verdict in drivers.verdicts)
