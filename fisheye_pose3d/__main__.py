"""`python -m fisheye_pose3d` is the `fisheye-pose3d` command."""

from fisheye_pose3d.cli import main

main()
