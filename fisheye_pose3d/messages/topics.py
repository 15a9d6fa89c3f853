"""Which topics belong together."""

COMPRESSED, FFMPEG = "/compressed", "/ffmpeg"


def base_topic(image_topic: str) -> str:
    """Without the ending that image_transport gives to its encoded forms."""
    return image_topic.removesuffix(COMPRESSED).removesuffix(FFMPEG)


def info_topics(image_topic: str) -> list[str]:
    """Where its CameraInfo may be, best first: for `image_raw`, `camera_info_raw`, then `camera_info`."""
    folder, _, name = f"/{base_topic(image_topic).strip('/')}".rpartition("/")
    return [f"{folder}/camera_info{ending}" for ending in (name.removeprefix("image"), "")]
