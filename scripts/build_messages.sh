#!/usr/bin/env bash
# Builds fisheye_pose3d_msgs into a virtual environment that holds the ROS wheels.
set -euo pipefail
venv=$(realpath "$1")
export PATH="$venv/bin:$PATH" AMENT_PREFIX_PATH="$venv" CMAKE_PREFIX_PATH="$venv"

# The wheels' CMake files name the include folders of the machine that built them.
python_include=$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')
numpy_include=$(python -c 'import numpy; print(numpy.get_include())')
{ grep -rlZ --include='*.cmake' opt/python "$venv/share" || true; } | xargs -0r sed -i -E \
  -e "s#/[^;\"]*opt/python[^;\"]*/numpy/[^;\"]*#$numpy_include#g" \
  -e "s#/[^;\"]*opt/python[^;\"]*/include/[^;\"]*#$python_include#g"

build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
cmake -S "$(dirname "$0")/../interfaces" -B "$build" -Wno-dev --log-level=WARNING \
  -DCMAKE_INSTALL_PREFIX="$venv" -DPython3_EXECUTABLE="$venv/bin/python" -DBUILD_TESTING=OFF
cmake --build "$build" --parallel 2 --target install >/dev/null
