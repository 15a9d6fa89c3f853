"""Builds the package for pip and, as `ament_python`, for colcon."""

from glob import glob

from setuptools import find_packages, setup

NAME = "fisheye_pose3d"

setup(
    name=NAME,
    version="0.1.0",
    description="Tracked, absolute 3D skeletons from one fisheye camera, as a library and a ROS 2 node",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={
        NAME: [
            "py.typed",
            "weights/*.graph.onnx",
            "weights/*.safetensors",
            "samples/*",
            "evaluation/report/*.html",
            "evaluation/report/*.js",
        ]
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.launch.py")),
        (f"share/{NAME}/config", glob("config/*")),
    ],
    install_requires=[
        "av>=16.1",  # Earlier ones check no certificate for RTSP.
        "lz4>=4",
        "mcap>=1.2",
        "numpy>=1.26",
        "onnx>=1.17",
        "opencv-python-headless>=4.8",
        "openvino>=2026.4",
        "openvino-telemetry>=2026.5",  # Older ones ignore the opt-out.
        "pillow>=10",
        "pyyaml>=6",
        "rich>=13",
        "rosbags>=0.11",
        "safetensors>=0.4",
        "scipy>=1.12",
        "typer>=0.19",
        "zstandard>=0.22",
    ],
    extras_require={
        # Nothing here may pin PyTorch, as torchvision does, or pip would replace a Jetson's own.
        "cuda": ["torch>=2.3"],
        "train": [
            "anny>=0.6.2,<0.7",
            "lightning>=2.4",
            "moderngl>=5.10",
            "onnxscript>=0.5",
            "tensorboard>=2.16",
            "timm>=1.0.12",
            "torch>=2.9,<3",
            "torchvision>=0.24",
        ],
    },
    entry_points={
        "console_scripts": [
            f"fisheye-pose3d = {NAME}.cli:main",
            f"pose_node = {NAME}.cli:node_main",
        ]
    },
)
