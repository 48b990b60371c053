"""Decoding a bag's messages, by the type definitions it holds or else by the standard ones."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from rosbags import interfaces
from rosbags.interfaces import MessageDefinition, MessageDefinitionFormat
from rosbags.serde import SerdeError
from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)
from rosbags.typesys.store import Typestore

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.io.bag_salvage import Channel

Connection = interfaces.Connection | Channel

_OLD_NAMES = {"tf/msg/tfMessage": "tf2_msgs/msg/TFMessage"}
_VISION_MSGS = {  # not among rosbags' standard types
    "vision_msgs/msg/ObjectHypothesis": "string class_id\nfloat64 score",
    "vision_msgs/msg/Classification": "std_msgs/Header header\nObjectHypothesis[] results",
}


def type_name(connection: Connection) -> str:
    """The ROS 2 name of a connection's type."""
    return _OLD_NAMES.get(connection.msgtype, connection.msgtype)


def decoder(connection: Connection, ros1: bool) -> Callable[[bytes], Any]:
    """A function from a connection's bytes to messages, which raises SerdeError on bad ones."""
    name = connection.msgtype
    if connection.msgdef.format == MessageDefinitionFormat.NONE or not connection.msgdef.data:
        if name not in standard_types().types:
            raise HpomdpError(f"the bag does not define its type {name}")
        return partial(_decode_standard, name)
    try:
        store = _defined_types(name, connection.msgdef)
        store.get_msgdef(name)
    except (KeyError, TypesysError) as error:
        raise HpomdpError(f"the bag's definition of {name} is not whole") from error
    if ros1:
        return partial(store.deserialize_ros1, typename=name)
    return partial(_decode_defined, store, name)


@lru_cache
def standard_types(distribution: Stores = Stores.ROS2_HUMBLE) -> Typestore:
    """The types of a ROS 2 distribution. Humble was the last to leave them out of its bags."""
    store = get_typestore(distribution)
    for name, text in _VISION_MSGS.items():
        store.register(get_types_from_msg(text, name))
    return store


def _decode_defined(store: Typestore, name: str, data: bytes) -> Any:
    try:
        return store.deserialize_cdr(data, name)
    except SerdeError:  # converted bags are known to hold wrong definitions
        if name not in standard_types().types:
            raise
        return _decode_standard(name, data)


def _decode_standard(name: str, data: bytes) -> Any:
    try:
        return standard_types().deserialize_cdr(data, name)
    except SerdeError:  # sensor_msgs/Range, for one, has grown since
        return standard_types(Stores.ROS2_JAZZY).deserialize_cdr(data, name)


@lru_cache
def _defined_types(name: str, definition: MessageDefinition) -> Typestore:
    store = get_typestore(Stores.EMPTY)
    if definition.format == MessageDefinitionFormat.MSG:
        store.register(get_types_from_msg(definition.data, name))
        return store
    types = {}
    for text in filter(str.strip, re.split(r"={80}\nIDL: .*\n", definition.data)):
        types.update(get_types_from_idl(text))
    store.register(types)
    return store
