"""What differs between Humble, Jazzy and Kilted."""

import os
from collections.abc import Callable
from typing import Any

from rclpy.subscription import Subscription

try:
    from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
except ImportError:  # Humble's name for it, which later ones warn of.
    from rclpy.qos_event import PublisherEventCallbacks, SubscriptionEventCallbacks

__all__ = [
    "SubscriptionEventCallbacks",
    "distribution",
    "profiles_variable",
    "quiet_publisher",
    "stay_on_this_machine",
    "with_message_info",
]


def distribution() -> str:
    return os.environ.get("ROS_DISTRO", "jazzy")


def profiles_variable() -> str:
    """The one that names Fast DDS's XML file."""
    old = distribution() in ("humble", "iron", "jazzy")
    return "FASTRTPS_DEFAULT_PROFILES_FILE" if old else "FASTDDS_DEFAULT_PROFILES_FILE"


def quiet_publisher(node: Any, kind: type, topic: str, qos: Any) -> Any:
    """One without event handlers. The executor then spends no time on it, and any thread may destroy it."""
    events = PublisherEventCallbacks(use_default_callbacks=False)
    return node.create_publisher(kind, topic, qos, event_callbacks=events)


def stay_on_this_machine() -> None:
    """Before `rclpy.init`: a domain of its own for this process and its children, without multicast."""
    os.environ |= {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_DOMAIN_ID": str(60 + os.getpid() % 40)}
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(name, None)
    if distribution() == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


def with_message_info(callback: Callable[[Any, dict[str, Any]], None]) -> Callable[..., None]:
    """A subscription's callback that is also given the message's metadata, of which Humble passes none."""
    return callback if hasattr(Subscription, "CallbackType") else lambda message: callback(message, {})
