"""Makes room in Fast DDS for raw images, unless the user has configured it.

On one machine, Fast DDS passes messages through 512 kB of the *publisher's* shared memory, and overwrites
what has not been read in time. A subscriber can't enlarge that. It can ask to be sent UDP instead, for
which the buffer is its own.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from fisheye_pose3d.ros.distributions import profiles_variable

LOSS_ADVICE = (
    "run `sudo sysctl -w net.core.rmem_max=33554432` and restart the node, or give both the camera's "
    "driver and the node config/large_images.xml"
)
_USERS_VARIABLES = (
    *("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS"),
    *("FASTDDS_ENVIRONMENT_FILE", "ROS_DISCOVERY_SERVER"),
)
_USERS_FILES = "DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml"
# The kernel doubles what is asked for, so the largest holds two raw frames of 2880 pixels a side.
# Under the least, UDP loses as much as shared memory does.
_MAX_SOCKET_BYTES, _MIN_SOCKET_BYTES = 32 << 20, 1 << 20
_DEFAULT_SEGMENT_BYTES = 512 << 10
# A locator without an address or a port stands for the usual ones, on every interface.
_BY_UDP = "<defaultUnicastLocatorList><locator><udpv4/></locator></defaultUnicastLocatorList>"
_PROFILE = """<?xml version="1.0" encoding="UTF-8"?>
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>udp</transport_id><type>UDPv4</type><receiveBufferSize>{socket}</receiveBufferSize>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>shm</transport_id><type>SHM</type><segment_size>{segment}</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="fisheye_pose3d" is_default_profile="true">
    <rtps>
      {locators}
      <userTransports><transport_id>shm</transport_id><transport_id>udp</transport_id></userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
"""


def configured_by_user() -> bool:
    # A transport of ours would not keep to the loopback interface, as ROS_LOCALHOST_ONLY's own does.
    return (
        any(map(os.environ.get, _USERS_VARIABLES))
        or any(map(os.path.exists, _USERS_FILES))
        or os.environ.get("ROS_LOCALHOST_ONLY") == "1"
    )


def profile(sending_mb: int) -> str:
    socket, segment = 0, _DEFAULT_SEGMENT_BYTES
    with suppress(OSError):
        socket = min(int(Path("/proc/sys/net/core/rmem_max").read_text()), _MAX_SOCKET_BYTES)
    with suppress(OSError):
        # A container often has only 64 MB of it, for all its processes.
        segment = max(min(sending_mb << 20, shutil.disk_usage("/dev/shm").free // 4), segment)
    return _PROFILE.format(socket=socket, segment=segment, locators=_BY_UDP * (socket >= _MIN_SOCKET_BYTES))


@contextmanager
def room_for_images(sending_mb: int) -> Iterator[None]:
    """Create the process's first node in this block. `sending_mb` is for the images that it publishes."""
    if configured_by_user():
        yield
        return
    with NamedTemporaryFile("w", suffix=".xml") as file:
        print(profile(sending_mb), file=file, flush=True)
        os.environ[profiles_variable()] = file.name
        try:
            yield
        finally:
            del os.environ[profiles_variable()]
