"""The interface that all localisers share, and opening any MAP as the right one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeGuard

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.maps.loading import is_written, load_written

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from hpomdp_localizer.arrays import Floats
    from hpomdp_localizer.geometry import Pose
    from hpomdp_localizer.maps.building import Building
    from hpomdp_localizer.model.hierarchy import Hierarchy
    from hpomdp_localizer.robot.estimate import Estimate, Hypothesis
    from hpomdp_localizer.robot.frame import Frame
    from hpomdp_localizer.robot.written.spec import RobotSpec


class AnyLocalizer(Protocol):
    """A localiser on a map (`Localizer`) or on a model with tables (`TableLocalizer`).

    Poses are x, y and yaw in a floor's map frame. Bad input raises HpomdpError and changes nothing.
    """

    @property
    def model(self) -> Any:
        """The `GridModel` or the `Model`."""

    @property
    def hierarchy(self) -> Hierarchy:
        """The named floors and places."""

    @property
    def building(self) -> Building:
        """The metric maps and the lifts between them. A model with tables has no floors here."""

    @property
    def spec(self) -> RobotSpec | None:
        """The inputs that a model with tables asks for. None stands for scans and odometry."""

    @property
    def sensors(self) -> tuple[str, ...]:
        """The names that a frame's `readings` may have."""

    @property
    def odometry(self) -> Pose:
        """The robot's pose by dead reckoning, in a frame that never jumps."""

    @property
    def view(self) -> Floats:
        """The rays of the last scan, as `reset` takes them. A model with tables keeps none."""

    @property
    def given_floor(self) -> str | None:
        """What `set_floor` said, while it holds. A model with tables does not keep it."""

    def reset(
        self,
        pose: Sequence[float] | None = None,
        *,
        covariance: ArrayLike | None = None,
        floor: str | None = None,
        trust: float = 1.0,
        view: ArrayLike | None = None,
    ) -> None:
        """Forget everything. The robot is near `pose` with probability `trust`, else anywhere."""

    def advance(self, frame: Frame) -> Estimate | None:
        """Take all that a frame holds. A frame that says nothing of the robot may give None."""

    def smooth(self, frames: Iterable[Frame]) -> list[Estimate]:
        """The estimate at each frame, given them all. A frame that is refused adds nothing."""

    def cue(self, likelihoods: Mapping[str, float]) -> None:
        """Take a hint, such as a tag seen: how likely it is in each named place or floor."""

    def observe_pose(
        self, pose: Sequence[float], covariance: ArrayLike, floor: str | None = None
    ) -> None:
        """Take a measured pose as evidence, which may be false."""

    def set_floor(self, floor: str) -> None:
        """Take it as certain that the robot is on this floor."""

    def restart_odometry(self) -> None:
        """Do not take the jump to the next odometry pose for motion."""

    def refresh(self) -> None:
        """Weigh the next readings even if the robot has not moved."""

    def warm_up(self) -> None:
        """Compile the kernels now, rather than at the first step. Call it before any input."""

    def place_at(self, x: float, y: float, floor: str | None = None) -> str | None:
        """The path of the place at a point."""

    def place_belief(self) -> dict[str, float]:
        """The probability of each floor and place that has any, likeliest first."""

    def cell_belief(self) -> Floats:
        """(cells, 4) x, y and z in the map frame, and probability, of each likely cell."""

    def hypotheses(self, count: int = 5) -> list[Hypothesis]:
        """The leading modes of the belief, likeliest first."""


class MapLocalizer(AnyLocalizer, Protocol):
    """One whose `building` has floors. Its `model` is a `GridModel`."""

    @property
    def estimate(self) -> Estimate | None:
        """The last, since the reset."""


def has_map(localizer: AnyLocalizer) -> TypeGuard[MapLocalizer]:
    """Whether it has metric maps, on which to plan and to draw."""
    return bool(localizer.building.floors)


def open_localizer(path: str | Path, max_deviation: float | None = None) -> AnyLocalizer:
    """From a Nav2 map, a building file, a written model or a model file of either kind.

    `max_deviation` is that of `Localizer`. A model with tables does not use it.
    """
    # Each kind imports its own kernels, and only one of them is needed.
    if not is_written(path):
        from hpomdp_localizer.robot.localizer import Localizer

        limit = () if max_deviation is None else (max_deviation,)
        return Localizer.from_map(path, *limit)

    from hpomdp_localizer.robot.written.localizer import TableLocalizer

    model = load_written(path)
    try:
        return TableLocalizer(model)
    except HpomdpError as error:
        raise HpomdpError(f"{path}: {error}") from error


def warmed_up(localizer: AnyLocalizer) -> AnyLocalizer:
    """`localizer`, after its `warm_up`."""
    localizer.warm_up()
    return localizer
