"""The localiser node: a lifecycle node that is put together from the parts in `localizer/`."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial

from lifecycle_msgs.srv import ChangeState
from rclpy.exceptions import NameValidationException
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn

from hpomdp_localizer.behaviors.robot_state import Hint, RobotState
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.ros.localizer.beliefs import Beliefs
from hpomdp_localizer.ros.localizer.commands import Commands
from hpomdp_localizer.ros.localizer.companion import Companion
from hpomdp_localizer.ros.localizer.diagnostics import Diagnostics
from hpomdp_localizer.ros.localizer.displays import Displays
from hpomdp_localizer.ros.localizer.heartbeats import Bond
from hpomdp_localizer.ros.localizer.housekeeping import Parking, Tidying, open_saved_pose
from hpomdp_localizer.ros.localizer.inputs import Inputs
from hpomdp_localizer.ros.localizer.models import MapService, Models
from hpomdp_localizer.ros.localizer.parameters import PARAMETERS
from hpomdp_localizer.ros.localizer.part import Context, Part
from hpomdp_localizer.ros.localizer.poses import BestGuess, ScanOdometry, TrustedPose
from hpomdp_localizer.ros.localizer.searching import Searching
from hpomdp_localizer.ros.localizer.status import Status
from hpomdp_localizer.ros.parameters import Settings
from hpomdp_localizer.ros.running import run


class LocalizerNode(LifecycleNode):
    """Configuring loads the model and takes commands. Only an active node listens and publishes."""

    def __init__(self) -> None:
        super().__init__("hpomdp_localizer")
        # First: if a bad parameter is refused below, Kilted still calls `destroy_node`.
        self._while_configured, self._while_active = ExitStack(), ExitStack()
        self._settings = Settings(self, PARAMETERS)
        self._configured: tuple[Context, Models, Commands] | None = None
        self._failure = ""
        if self._settings.ignored:
            self.get_logger().info(f"ignoring parameters: {', '.join(self._settings.ignored)}")
        for service in self.services:
            if service.srv_type is ChangeState:
                service.callback = partial(self._change_state, service.callback)

    def start(self) -> LocalizerNode:
        """Configure and activate, unless that is left to a lifecycle manager."""
        if self._settings["autostart"]:
            for trigger in (self.trigger_configure, self.trigger_activate):
                if trigger() != TransitionCallbackReturn.SUCCESS:
                    raise HpomdpError(self._failure)
        return self

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._attempt(self._configure, undo=self._clean_up)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._attempt(self._activate, undo=self._while_active.close)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._attempt(self._while_active.close)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._attempt(self._clean_up)

    on_shutdown = on_cleanup

    def destroy_node(self) -> None:
        self._clean_up()
        super().destroy_node()

    def _configure(self) -> None:
        settings = self._settings
        settings.frozen = True
        self._while_configured.callback(setattr, settings, "frozen", False)
        state = RobotState(open_saved_pose(self, settings))
        if settings["set_initial_pose"]:
            pose = Pose(*(settings[f"initial_pose.{field}"] for field in Pose._fields))
            state.relocate(Hint(pose, floor=settings["initial_pose.floor"] or None))
        context = Context(self, settings, state, [], self._while_configured)
        models = Models(context)
        self._configured = context, models, Commands(context)
        MapService(context, models)

    def _activate(self) -> None:
        assert self._configured
        context, models, commands = self._configured
        context = context._replace(scope=self._while_active)
        context.scope.callback(context.state.interrupt)
        context.scope.callback(context.parts.clear)
        context.parts.extend(_active_parts(context, models, commands))
        if context.state.localizer:
            for part in context.parts:
                part.on_model()
        self.get_logger().info("active")

    def _clean_up(self) -> None:
        self._while_active.close()
        self._while_configured.close()
        self._configured = None

    def _attempt(
        self, transition: Callable[[], None], undo: Callable[[], None] = lambda: None
    ) -> TransitionCallbackReturn:
        """Run `transition`, and report why it fails, which rclpy would swallow."""
        try:
            transition()
            return TransitionCallbackReturn.SUCCESS
        except (HpomdpError, NameValidationException) as error:
            self._failure = str(error).partition("\n")[0]
        except Exception:
            self._failure = traceback.format_exc()
        if self.executor:  # otherwise `start` reports it
            self.get_logger().error(self._failure)
        undo()
        return TransitionCallbackReturn.FAILURE

    def _change_state(
        self,
        change: Callable[..., ChangeState.Response],
        request: ChangeState.Request,
        response: ChangeState.Response,
    ) -> ChangeState.Response:
        """Refuse a transition that is not open, on which rclpy would end the process."""
        try:
            return change(request, response)
        except RuntimeError:
            complaint = f"transition {request.transition.id} is not open now"
            if self._settings["autostart"]:
                complaint += "; a lifecycle manager needs autostart: false"
            self.get_logger().error(complaint)
            return response


def _active_parts(context: Context, models: Models, commands: Commands) -> Iterator[Part]:
    """In the order in which they hear of an estimate: first, what a robot drives on."""
    inputs = Inputs(context)
    yield inputs
    if not context.settings["use_odometry"]:
        yield ScanOdometry(context, inputs)
    if context.settings["companion"]:
        yield Companion(context, inputs, commands)
    else:
        yield TrustedPose(context, inputs)
    yield Status(context, inputs)
    yield BestGuess(context)
    yield Searching(context, inputs)
    yield Beliefs(context)
    yield Displays(context)
    yield Diagnostics(context, models, inputs)
    yield Parking(context)
    yield Tidying(context)
    if not context.settings["autostart"]:
        yield Bond(context)


def main(args: list[str] | None = None) -> None:
    """Run the node until it is told to stop."""
    run(lambda: LocalizerNode().start(), args)


if __name__ == "__main__":
    main()
