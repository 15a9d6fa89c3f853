"""What the node says while it is busy, broken or badly connected."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest
from harness import BLANK
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image
from std_srvs.srv import SetBool, Trigger

from fisheye_pose3d import Stream
from fisheye_pose3d.ros.health import ERROR, OK, WARN, Health
from fisheye_pose3d.ros.optional import remedy
from fisheye_pose3d.ros.outputs import Outputs
from fisheye_pose3d.ros.throttle import Throttle


def test_during_inference_frames_are_counted_and_services_do_not_stall_the_node(threaded, gate):
    with threaded("busy") as (node, client):
        before = client.settled()
        gate.clear()
        client.camera.publish(client.image(BLANK))
        client.until(lambda: node.node.pipeline.worker.busy_s)
        reset = client.request(Trigger, "reset_calibration")
        # With the executor held up as well, as on a loaded machine.
        with node.node.pipeline.cameras[0].images.subscription._lock:
            for _ in range(100):
                client.camera.publish(newest := client.image(BLANK))
            client.camera.wait_for_all_acked()
        status = client.status(
            lambda status: int(status.values["frames received"]) == before["received"] + 101
        )
        assert (status.level, int(status.values["frames dropped"])) == (OK, before["dropped"] + 99)
        assert int(status.values["frames missed"]) > 90
        gate.set()
        assert reset().success
        client.until(lambda: client.got["skeletons"][-1].header == newest.header)
        assert client.settled()["processed"] == before["processed"] + 3


def test_a_bug_is_traced_once_and_the_node_goes_on(threaded, monkeypatch):
    def broken(*_):
        raise TypeError("a slip of ours")

    with threaded("bug") as (node, client):
        with monkeypatch.context() as patch:
            patch.setattr(Stream, "step", broken)
            status = client.status(
                lambda status: int(status.values["frames failed"]) > 2,
                lambda: client.camera.publish(client.image(BLANK)),
            )
            assert status.level == ERROR and "inference failed: TypeError: a slip of ours" in status.message
            client.until(lambda: "in broken" in node.log)
            assert node.log.count("Traceback") == 1 and "dropped" not in node.log
        for owner, name in ((Outputs, "withdraw"), (Stream, "save_calibration")):
            monkeypatch.setattr(owner, name, broken)
        assert "a slip of ours" in client.call(Trigger, "save_calibration").message
        for paused in (True, False):
            client.call(SetBool, "pause", data=paused)
        client.until(lambda: node.log.count("Traceback") == 3)
        assert client.result(client.image(BLANK)).skeletons == []


def test_two_cameras_on_one_topic_and_the_calibrations_warnings(threaded, monkeypatch):
    def send(*names):
        for name in names:
            message = client.image(BLANK)
            message.header.frame_id = name
            assert client.result(message).header.frame_id == (name.lstrip("/") or "camera")

    with threaded("two") as (node, client):
        status = client.status(lambda status: "several cameras" in status.message, lambda: send("/left", "/"))
        assert status.level == WARN and "'left' at 64x64" in status.message
        second = client.node.create_publisher(Image, "cam/image_raw", 1)
        client.status(lambda status: "has 2 publishers (/two/client" in status.message, lambda: send("left"))
        client.node.destroy_publisher(second)
        warning = replace(
            node.node.pipeline.arrangement.stream.calibration_status, warnings=("the lens is unsure",)
        )
        monkeypatch.setattr(Stream, "calibration_status", warning)
        assert client.status(lambda status: status.message == "the lens is unsure").level == WARN


def test_silence_is_explained(threaded):
    with threaded("deaf", "reliability:=reliable", "input_timeout:=0.1", "heigth:=2") as (node, client):
        client.node.destroy_publisher(client.camera)
        client.node.create_publisher(Image, "cam/image_raw", qos_profile_sensor_data)
        assert client.status(lambda status: "is best effort" in status.message).level == WARN
        client.until(lambda: "'heigth'; it is ignored. Did you mean 'height'?" in node.log)


def test_only_results_that_stay_late_are_a_warning():
    health = Health()
    for latency_s in (9, 9, 9, 9, 0.3, 3, 3, 3, 3):
        health.processed(latency_s)
        assert health.report().level == OK
    health.processed(3)
    assert (report := health.report()).level == WARN and "3 s late" in report.message


def test_a_cause_is_logged_once_in_five_seconds(monkeypatch):
    throttle, said = Throttle(), []
    for now_s, text in ((0, "row 1"), (1, "row 2"), (2, "depth"), (4.9, "row 3"), (5.1, "row 4")):
        with monkeypatch.context() as patch:
            patch.setattr(
                "fisheye_pose3d.ros.throttle.time", SimpleNamespace(monotonic=partial(float, now_s))
            )
            said += [text] * throttle.allows(text)
    assert said == ["row 1", "depth", "row 4"]


@pytest.mark.parametrize(
    ("distribution", "released"),
    [("humble", "hri tf2 vision"), ("jazzy", "hri tf2 vision"), ("kilted", "tf2 vision")],
)
def test_apt_is_suggested_only_for_what_it_has(monkeypatch, distribution, released):
    monkeypatch.setenv("ROS_DISTRO", distribution)
    advice = [remedy(f"{name}_msgs") for name in ("fisheye_pose3d", "hri", "people", "tf2", "vision")]
    assert [line for line in advice if "apt" in line] == [
        f"sudo apt install ros-{distribution}-{name}-msgs" for name in released.split()
    ]
