"""The node under a lifecycle manager."""

import weakref
from contextlib import closing
from copy import copy

from harness import BLANK, Client, NodeThread
from lifecycle_msgs.msg import State, Transition
from lifecycle_msgs.srv import ChangeState, GetState
from std_srvs.srv import SetBool

from fisheye_pose3d.ros.health import OK


def go(client, name):
    """By number, as Nav2's manager asks."""
    transition = Transition(id=getattr(Transition, f"TRANSITION_{name.upper()}"))
    return client.call(ChangeState, "change_state", transition=transition).success


def test_each_state_holds_only_what_it_needs(estimator, monkeypatch):
    loaded = weakref.WeakSet()
    monkeypatch.setattr(
        "fisheye_pose3d.ros.pipeline.PoseEstimator",
        lambda *_, **__: loaded.add(own := copy(estimator)) or own,
    )
    parameters = "autostart:=false", "calibration:=/no/lens.yaml"
    with closing(Client("managed")) as client, closing(NodeThread(client, *parameters)) as thread:
        node = thread.node
        bare = [*node.publishers, *node.services]
        assert client.status(lambda status: status.message == "unconfigured").level == OK
        assert not go(client, "activate") and not go(client, "configure")
        client.until(lambda: "/no/lens.yaml" in thread.log and "autostart:=false" in thread.log)
        assert [*node.publishers, *node.services] == bare and client.change("calibration", "").successful
        for _ in range(2):
            assert go(client, "configure") and loaded and not list(node.subscriptions)
            loaded.add(node.pipeline.arrangement.stream)
            assert "read-only" in client.change("calibration", "other.yaml").reason
            assert go(client, "activate") and client.result(client.image(BLANK)).skeletons == []
            assert go(client, "deactivate") and not list(node.subscriptions)
            assert client.call(SetBool, "pause", data=False).message == "the node is inactive"
            client.until(lambda: client.camera.get_subscription_count() == 0)
            assert (
                go(client, "cleanup")
                and client.until(lambda: not loaded)
                and [*node.publishers, *node.services] == bare
            )
            client.rediscover()
        assert go(client, "configure") and go(client, "activate") and go(client, "active_shutdown")
        assert client.call(GetState, "get_state").current_state.id == State.PRIMARY_STATE_FINALIZED
        assert client.until(lambda: not loaded) and not list(node.subscriptions)
