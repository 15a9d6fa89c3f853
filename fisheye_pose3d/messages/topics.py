"""Which topics belong together."""

from collections.abc import Sequence

COMPRESSED, FFMPEG = "/compressed", "/ffmpeg"


def base_topic(image_topic: str) -> str:
    """Without the ending that image_transport gives to its encoded forms."""
    return image_topic.removesuffix(COMPRESSED).removesuffix(FFMPEG)


def info_topics(image_topic: str) -> list[str]:
    """Where its CameraInfo may be, best first: for `image_raw`, `camera_info_raw`, then `camera_info`."""
    folder, _, name = f"/{base_topic(image_topic).strip('/')}".rpartition("/")
    return [f"{folder}/camera_info{ending}" for ending in (name.removeprefix("image"), "")]


def camera_names(image_topics: Sequence[str]) -> list[str]:
    """A rig's names for its cameras: `door` for /door/image_raw, or `left` for /left beside /right."""
    paths = [base_topic(topic).strip("/") for topic in image_topics]
    folders = [path.rpartition("/")[0] for path in paths]
    distinct = all(folders) and len(set(folders)) == len(folders)
    return [name.strip("_").replace("/", "_") for name in (folders if distinct else paths)]
