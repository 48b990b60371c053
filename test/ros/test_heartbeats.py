"""The heartbeat of an owner that has stalled. Only the order of messages is checked."""

import time
from contextlib import ExitStack
from itertools import groupby
from types import SimpleNamespace

from std_msgs.msg import Bool
from support.ros import wait_until

from hpomdp_localizer.ros.localizer import heartbeats
from hpomdp_localizer.ros.qos import RELIABLE


def test_it_repeats_then_says_stale_then_falls_silent(graph, monkeypatch):
    heard = graph.listen(Bool, "lost")
    monkeypatch.setattr(heartbeats, "LONGEST_SILENCE", 0.02)
    monkeypatch.setattr(heartbeats, "STALE", 1000.0)
    monkeypatch.setattr(heartbeats, "HUNG", 1000.0)
    with ExitStack() as scope:
        owner = SimpleNamespace(publisher=graph.publisher, scope=scope)
        beat = heartbeats.Heartbeat(owner, Bool, "lost", RELIABLE, when_stale=Bool(data=True))
        beat.publish(Bool(data=False))
        wait_until(lambda: len(heard) > 3, "repeats")
        monkeypatch.setattr(heartbeats, "STALE", 0.0)
        wait_until(lambda: heard[-1].data, "the stale message")
        monkeypatch.setattr(heartbeats, "HUNG", 0.0)
        # A live thread would put a stale message after each of these.
        count = len(heard)
        for more in range(1, 30):
            beat.publish(Bool(data=False))
            wait_until(lambda more=more: len(heard) >= count + more and not heard[-1].data)
            time.sleep(2 * heartbeats.LONGEST_SILENCE)
    assert [value for value, _ in groupby(message.data for message in heard)] == [
        False,
        True,
        False,
    ]
