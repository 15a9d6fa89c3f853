"""The `fisheye-pose3d` and `pose_node` commands. Little is imported before Ctrl-C is handled."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Annotated, Any

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.io.address import without_addresses

# NumPy's small products gain nothing from BLAS threads, whose busy waiting would slow the networks.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def main() -> None:
    _run(sys.argv[1:] or ["--help"])


def node_main() -> None:
    _run(["node", *sys.argv[1:]])


def _run(arguments: list[str]) -> None:
    # For these two a signal is the normal end. They take it over once they have something to close.
    endless = arguments[0] in ("node", "play")
    with _ending_at_once(normally=True) if endless else nullcontext():
        with _ending_at_once(normally=endless):
            import typer

            app = _app()
        # Typer exports only this subclass of its usage errors.
        usage_error: Any = typer.BadParameter.__base__
        try:
            sys.exit(app(arguments, prog_name="fisheye-pose3d", standalone_mode=False) or 0)
        except usage_error as error:
            sys.exit(without_addresses(f"error: {error.format_message()}", arguments))
        except (InputError, OSError) as error:
            sys.exit(without_addresses(f"error: {error}", arguments))


@contextmanager
def _ending_at_once(*, normally: bool) -> Iterator[None]:
    """While nothing is open. An exception inside a library's import prints a traceback, or gets swallowed."""
    before = {
        number: signal.signal(number, lambda number, _: os._exit(0 if normally else 128 + number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _app() -> Any:
    import typer

    from fisheye_pose3d.commands import bench, evaluate, export, inference, ros, training

    app = typer.Typer(
        help="Absolute 3D skeletons from one fisheye camera.",
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )

    @app.callback(invoke_without_command=True)
    def _version(
        version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    ) -> None:
        if version:
            from importlib import metadata

            print("fisheye-pose3d", metadata.version("fisheye_pose3d"))
            raise typer.Exit

    command: Any
    for command in (ros.node, ros.play):
        app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(command)
    for command in (
        inference.run,
        inference.calibrate,
        evaluate.evaluate,
        bench.bench,
        export.export,
        training.synthesize,
        training.convert,
        training.train,
    ):
        app.command()(command)
    return app
