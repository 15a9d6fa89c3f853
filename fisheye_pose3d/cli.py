"""The `fisheye-pose3d` and `pose_node` commands."""

import os
import sys
from collections.abc import Callable
from typing import Any

# NumPy's small products gain nothing from BLAS threads, whose busy waiting would slow the networks.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import typer

from fisheye_pose3d.commands import bench, evaluate, inference, ros, training
from fisheye_pose3d.errors import InputError

# Typer exports only this subclass of its usage errors.
_UsageError: Any = typer.BadParameter.__base__

app = typer.Typer(
    help="Absolute 3D skeletons from one fisheye camera.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
command: Callable[..., None]
for command in (ros.node, ros.play):
    app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(command)
for command in (
    inference.run,
    inference.calibrate,
    evaluate.evaluate,
    bench.bench,
    training.synthesize,
    training.convert,
    training.train,
):
    app.command()(command)


def main() -> None:
    _with_plain_errors(
        lambda: app(sys.argv[1:] or ["--help"], prog_name="fisheye-pose3d", standalone_mode=False)
    )


def node_main() -> None:
    _with_plain_errors(lambda: ros.start_node(sys.argv[1:]))


def _with_plain_errors(action: Callable[[], int | None]) -> None:
    try:
        sys.exit(action() or 0)
    except _UsageError as error:
        sys.exit(f"error: {error.format_message()}")
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
