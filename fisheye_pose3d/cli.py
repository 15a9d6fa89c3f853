"""The `fisheye-pose3d` and `pose_node` commands."""

import os
import sys
from collections.abc import Callable

# NumPy's small products gain nothing from BLAS threads, whose busy waiting would slow the networks.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import typer

from fisheye_pose3d.commands import inference, training
from fisheye_pose3d.errors import InputError

app = typer.Typer(
    help="Absolute 3D skeletons from one fisheye camera.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(inference.node)
for command in (inference.run, inference.evaluate, training.synthesize, training.train):
    app.command()(command)


def main() -> None:
    _with_plain_errors(app)


def node_main() -> None:
    _with_plain_errors(lambda: inference.start_node(sys.argv[1:]))


def _with_plain_errors(action: Callable[[], object]) -> None:
    try:
        action()
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
