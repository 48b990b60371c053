"""Real nodes in processes of their own, and a probe that talks to them over DDS.

DDS keeps the order within one topic only, and drops what is sent before both ends have discovered
each other. So a test waits for what it asserts, or asks for it with `RosGraph.latest`.
"""

import fcntl
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from copy import copy
from pathlib import Path

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"

import rclpy
import yaml
from rcl_interfaces.srv import GetParameterTypes
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from hpomdp_localizer.ros.qos import LATCHED, RELIABLE

TIMEOUT = 90.0  # seconds; only a failing test waits this long
START_TIMEOUT = 300.0  # the first start compiles the kernels

# A server drops its response if it has not discovered a new client within this time, by default
# 0.1 s.
DDS_PROFILES = """<profiles xmlns="http://www.eprosima.com">
  <data_writer profile_name="service">
    <qos><reliability>
      <kind>RELIABLE</kind><max_blocking_time><sec>30</sec></max_blocking_time>
    </reliability></qos>
    <historyMemoryPolicy>PREALLOCATED_WITH_REALLOC</historyMemoryPolicy>
  </data_writer>
</profiles>
"""


def wait_until(condition, what="the condition", timeout=TIMEOUT, meanwhile=None):
    """The first true value of `condition()`. `meanwhile()` is called between tries."""
    deadline, pause = time.monotonic() + timeout, 0.0005
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout:g} s for {what}"
        if meanwhile:
            meanwhile()
        time.sleep(pause)
        pause = min(1.5 * pause, 0.05)
    return value


def _deep(qos):
    """With room for all that comes while the probe is busy."""
    qos = copy(qos)
    qos.depth = 1000
    return qos


def _take(subscription):
    """The waiting messages of a subscription that no executor serves."""
    with subscription.handle:
        taken = iter(lambda: subscription.handle.take_message(subscription.msg_type, False), None)
        return [message for message, _ in taken]


class NodeProcess:
    """`python -m module`, with its output kept."""

    def __init__(self, module, arguments, environment, log_file):
        self._log_file = log_file
        with log_file.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", module, "--ros-args", *map(str, arguments)],
                cwd=environment["ROS_HOME"],
                env=environment,
                stdout=log,
                stderr=log,
            )

    def log(self):
        return self._log_file.read_text("utf-8")

    def wait_for_log(self, text, timeout=START_TIMEOUT):
        wait_until(lambda: self.process.poll() is not None or text in self.log(), text, timeout)
        assert text in self.log(), self.log()

    def wait(self, timeout=START_TIMEOUT):
        """Its exit code."""
        return self.process.wait(timeout)

    def stop(self, number=signal.SIGINT):
        """Send a signal, and return the exit code."""
        self.process.send_signal(number)
        try:
            return self.wait(TIMEOUT)
        finally:
            self.process.kill()


class RosGraph:
    """A DDS domain that no other test uses. The node `probe` spins there in a thread."""

    def __enter__(self):
        self._exits = ExitStack()
        self.home = Path(self._exits.enter_context(tempfile.TemporaryDirectory()))
        self.domain = self._claim_domain()
        for name in ("FASTRTPS", "FASTDDS"):  # Fast DDS 2 and 3 look in a node's working directory
            (self.home / f"DEFAULT_{name}_PROFILES.xml").write_text(DDS_PROFILES)
        self.environment = os.environ | {
            "ROS_DOMAIN_ID": str(self.domain),
            "ROS_HOME": str(self.home),
        }
        self._started = []
        self._context = rclpy.Context()
        rclpy.init(
            args=["--ros-args", "--disable-external-lib-logs"],
            context=self._context,
            domain_id=self.domain,
            signal_handler_options=SignalHandlerOptions.NO,
        )
        self._exits.callback(self._context.shutdown)
        # The DDS participant lasts as long as any node, and is slow to discover anew.
        self._anchor = rclpy.create_node("anchor", context=self._context, enable_rosout=False)
        self._exits.callback(self._anchor.destroy_node)
        self._open_probe()
        self._exits.callback(self._close_probe)
        return self

    def __exit__(self, *_):
        self._exits.close()

    def start(self, module, parameters=None, arguments=()):
        """Start a node. `arguments` follow --ros-args."""
        stem = self.home / f"node_{len(self._started)}"
        if parameters:
            plain = {k: str(v) if isinstance(v, Path) else v for k, v in parameters.items()}
            stem.with_suffix(".yaml").write_text(
                yaml.safe_dump({"/**": {"ros__parameters": plain}})
            )
            arguments = [*arguments, "--params-file", stem.with_suffix(".yaml")]
        node = NodeProcess(module, arguments, self.environment, stem.with_suffix(".log"))
        self._started.append(node)
        self._exits.callback(lambda: print(node.log(), file=sys.stderr))  # shown if a test fails
        self._exits.callback(node.stop)
        return node

    def listen(self, kind, topic, qos=RELIABLE):
        """A list that fills with the messages on `topic`, each some time after it was sent."""
        messages = []
        self.probe.create_subscription(kind, topic, lambda each: messages.append(each), _deep(qos))
        return messages

    def inbox(self, kind, topic):
        """A function that gives the messages that have arrived since it was last called."""
        subscription = self._anchor.create_subscription(
            kind, topic, lambda _: None, _deep(RELIABLE)
        )
        self._inboxes.callback(self._anchor.destroy_subscription, subscription)
        return lambda: _take(subscription)

    def latest(self, kind, topic):
        """What a latched topic holds now. A new subscriber cannot be given anything older."""
        subscription = self._anchor.create_subscription(kind, topic, lambda _: None, LATCHED)
        try:
            return wait_until(lambda: _take(subscription), topic, meanwhile=self.assert_running)[-1]
        finally:
            self._anchor.destroy_subscription(subscription)

    def meet(self, node):
        """Wait until `node` has discovered every publisher and subscription made here so far.

        They are announced in order, so it has once it answers a client that was made after them.
        """
        name = f"{node}/get_parameter_types"
        self._clients.pop(name, None)
        self.call(GetParameterTypes, name, timeout=START_TIMEOUT)

    def publisher(self, kind, topic, qos=RELIABLE):
        return self.probe.create_publisher(kind, topic, qos)

    def call(self, kind, name, request=None, timeout=TIMEOUT):
        """The response of a service, once it is there."""
        if name not in self._clients:
            self._clients[name] = self.probe.create_client(kind, name)
        client = self._clients[name]
        wait_until(client.service_is_ready, f"the service {name}", timeout, self.assert_running)
        future = client.call_async(request or kind.Request())
        wait_until(future.done, f"the response of {name}", timeout, self.assert_running)
        return future.result()

    def assert_running(self):
        """Fail at once, not after a timeout, if every node has ended."""
        assert not self._started or any(node.process.poll() is None for node in self._started)

    def renew_probe(self):
        """Drop all the probe's publishers and subscriptions."""
        self._close_probe()
        self._open_probe()

    def _open_probe(self):
        self.probe = rclpy.create_node(
            "probe", context=self._context, enable_rosout=False, start_parameter_services=False
        )
        self._clients, self._inboxes = {}, ExitStack()
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.probe)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._spin)
        self._thread.start()

    def _spin(self):
        while not self._closing.is_set():
            self._executor.spin_once(0.1)

    def _close_probe(self):
        self._closing.set()
        self._executor.wake()
        self._thread.join()
        self._executor.shutdown()
        self.probe.destroy_node()
        self._inboxes.close()

    def _claim_domain(self):
        for domain in range(40, 100):
            name = f"hpomdp-test-{os.getuid()}-domain-{domain}"
            lock = self._exits.enter_context((Path(tempfile.gettempdir()) / name).open("w"))
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return domain
        raise RuntimeError("all DDS domains are taken")
