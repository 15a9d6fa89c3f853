"""Backends that run a network on NumPy arrays."""

import os

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # OpenVINO reports home on import unless told first.
