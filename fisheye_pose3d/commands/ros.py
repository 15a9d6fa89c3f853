"""`node` and `play`, which need ROS."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from fisheye_pose3d.commands import options
from fisheye_pose3d.errors import InputError


def node(context: Context) -> None:
    """Start the ROS 2 node. Everything from --ros-args on goes to ROS."""
    with options.ros_runtime():
        from fisheye_pose3d.ros.main import run_node
    run_node(context.args)


@options.grouped
def play(
    context: Context,
    source: options.Input,
    rate: Annotated[float, Option(min=0.01, max=100, help="Times the recorded speed.")] = 1.0,
    loop: Annotated[bool, Option(help="Start again at the end.")] = False,
    clock: Annotated[bool, Option(help="Publish /clock, and stamp with the recording's time.")] = False,
    wait: Annotated[bool, Option(help="Start once someone subscribes to the images.")] = True,
    fps: Annotated[
        float | None, Option(min=0.001, max=1000, help="Default: the recording's, or 15 for images.")
    ] = None,
    camera: Annotated[Path | None, Option(help="A calibration file to publish. Default: a bag's.")] = None,
    camera_name: options.CameraName = None,
    topic: options.Topic = None,
    camera_info: options.InfoTopic = None,
    frame_id: Annotated[str, Option(help="The images' frame. Default: a bag's, or camera.")] = "",
    *,
    part: options.FrameOptions,
) -> None:
    """Publish `image` and `camera_info` as a camera would. Everything from --ros-args on goes to ROS."""
    from fisheye_pose3d.commands.processing import between_frames
    from fisheye_pose3d.geometry.camera import Camera
    from fisheye_pose3d.images import Framing
    from fisheye_pose3d.io.frames import BagChoices
    from fisheye_pose3d.io.sources import open_source

    with options.ros_runtime():
        from fisheye_pose3d.ros.player import Player

    if context.args[:1] not in ([], ["--ros-args"]):
        raise InputError(f"play has no option {context.args[0]}")
    lens = Camera.load(camera, camera_name) if camera else None
    choices = BagChoices(topic, camera_info)
    problems = list[str]()
    with (
        between_frames(problems, quiet=True) as stop,
        closing(Player(context.args, lens, rate, stop, clock=clock, frame_id=frame_id)) as player,
    ):
        while not stop.is_set():
            with closing(open_source(source, fps, choices, Framing(lens))) as frames:
                part.apply(frames)
                if wait:
                    player.await_subscriber()
                played, problems[:] = player.play(frames), frames.problems
            if not (loop and played):
                break
