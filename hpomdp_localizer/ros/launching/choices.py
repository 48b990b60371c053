"""What the launch files decide from their arguments, the parameter file and the distribution."""

from __future__ import annotations

import atexit
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import yaml

from hpomdp_localizer.errors import HpomdpError

# As in Nav2's bringup, a robot in a namespace has its own frame tree.
OWN_FRAMES = [("/tf", "tf"), ("/tf_static", "tf_static")]
# Nav2's stock parameters name these from the root on Humble and Jazzy.
_ROOTED_TOPICS = ("/scan", "/odom", "/local_costmap/published_footprint")
_UNSTAMPED_DISTRIBUTIONS = ("humble", "iron", "jazzy")


def full_namespace(arguments: Mapping[str, Any]) -> str:
    """The argument `namespace`, under any that a parent file has pushed: "/robot1", or ""."""
    namespace = arguments.get("namespace", "")
    if not namespace.startswith("/"):
        namespace = f"{arguments.get('ros_namespace') or ''}/{namespace}"
    return "".join(f"/{part}" for part in namespace.split("/") if part)


def own_topics(namespace: str) -> list[tuple[str, str]]:
    """Remappings that keep Nav2's stock parameters to the robot in `namespace`."""
    return [(topic, namespace + topic) for topic in _ROOTED_TOPICS if namespace]


def read_parameters(path: str) -> dict[str, Any]:
    """The sections of a ROS parameter file. launch_ros would only warn of a missing one."""
    try:
        sections = yaml.safe_load(Path(path).read_bytes()) or {}
    except (OSError, yaml.YAMLError) as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise HpomdpError(f"params_file {path}: {cause}") from error
    if not isinstance(sections, dict):
        raise HpomdpError(f"params_file {path}: expected lines of `key: value`")
    return sections


def parameter_files(path: str, name: str, namespace: str) -> list[str]:
    """A Nav2 file has its nodes at the top, where ROS does not look for one in a namespace."""
    sections = read_parameters(path)
    if not namespace or name not in sections:
        return [path]
    return [path, _scratch_file(yaml.safe_dump({"/**": sections[name]}))]


def with_namespace_filled_in(path: str, namespace: str) -> str:
    """The parameter file with `<robot_namespace>` replaced, as Nav2's own bringup does."""
    text = yaml.safe_dump(read_parameters(path))
    if "<robot_namespace>" not in text:
        return path
    return _scratch_file(text.replace("<robot_namespace>", namespace))


def serves_map(given: Mapping[str, Any], sections: Mapping[str, Any]) -> bool:
    """Given a file, the node stands in for Nav2's map server too, unless AMCL's bringup has one."""
    return "map" in given and not given.get("companion", True in _values(sections, "companion"))


def stamps_commands(sections: Mapping[str, Any]) -> bool:
    """Whether Nav2, with these parameters, sends TwistStamped. From Kilted on it does unasked."""
    by_default = os.environ.get("ROS_DISTRO") not in _UNSTAMPED_DISTRIBUTIONS
    return bool(next(_values(sections, "enable_stamped_cmd_vel"), by_default))


def _values(section: object, parameter: str) -> Iterator[Any]:
    """At any depth, since a parameter file may nest its nodes under their namespaces."""
    if isinstance(section, Mapping):
        for key, value in section.items():
            yield from [value] if key == parameter else _values(value, parameter)


def _scratch_file(text: str) -> str:
    with NamedTemporaryFile("w", encoding="utf-8", prefix="launch_params_", delete=False) as file:
        file.write(text)
    atexit.register(Path(file.name).unlink, missing_ok=True)
    return file.name
