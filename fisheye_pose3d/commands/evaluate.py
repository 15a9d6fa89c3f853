"""`evaluate`."""

import json
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fisheye_pose3d.commands import options
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.files import write_json
from fisheye_pose3d.viz.progress import progress_bar

# How the files of an earlier run start.
_METRICS = rb'\{\s*"format_version": \d+,\s*"dataset": '
_REPORT = rb"<!doctype html>.*<title>fisheye_pose3d evaluation"


@options.grouped
def evaluate(
    dataset: Annotated[
        Path,
        Argument(
            help="An annotations.json, a clip's or a rig's labels, their folder, or a bag with ground truth."
        ),
    ],
    output: Annotated[Path, Option(help="A folder for metrics.json and report.html.")],
    given: Annotated[
        str,
        Option(
            help="What the estimator is told, from lens,up,height,boxes; "
            "for a rig, from lens,poses,first-pose,height,first-height. Default: nothing."
        ),
    ] = "",
    predictions: Annotated[
        Path | None, Option(help="Score the skeletons in this bag instead, matched by stamp.")
    ] = None,
    compare: Annotated[Path | None, Option(help="Another run's folder, to show beside this one.")] = None,
    *,
    warm_up: Annotated[float, Option(min=0, help="A sequence's first seconds, which are not scored.")] = 0,
    pictures: options.Pictures = True,
    projection: options.Projection = "auto",
    reading: options.SourceOptions,
    truth_topic: Annotated[str | None, Option(help="The bag's ground truth. Default: /ground_truth.")] = None,
    predictions_topic: Annotated[str | None, Option(help="If --predictions has several.")] = None,
    model: options.EstimatorOptions,
) -> None:
    """Score the estimator, or a recording of the node, on labelled frames."""
    from fisheye_pose3d.commands.processing import between_frames
    from fisheye_pose3d.evaluation.details import Details
    from fisheye_pose3d.evaluation.predict import parse_given, predict, recorded
    from fisheye_pose3d.evaluation.report import read_run, write_report
    from fisheye_pose3d.evaluation.summary import Scorer
    from fisheye_pose3d.evaluation.truth import open_truth
    from fisheye_pose3d.io.outputs import check_replaceable, claiming, matching

    others = [read_run(compare, pictures=pictures)] if compare else []
    metrics_path, report_path = output / "metrics.json", output / "report.html"
    with (
        closing(open_truth(dataset, reading.fps, reading.each_choice(), truth_topic)) as frames,
        claiming(output, folder=True),
    ):
        if (told := parse_given(given, frames)) and predictions:
            raise InputError("--given has no effect on --predictions, which were made already")
        if warm_up and not frames.is_sequence:
            raise InputError("--warm-up needs a sequence, and these images have no stamps; give --fps")
        earlier = matching([metrics_path], _METRICS) + matching([report_path], _REPORT)
        check_replaceable([metrics_path, report_path], earlier, frames.paths)
        facts: dict[str, object] = {"dataset": str(dataset)}
        if predictions:
            outcomes = recorded(predictions, predictions_topic, frames)
            facts["predictions"] = str(predictions)
        else:
            estimator = model.estimator()
            outcomes = predict(estimator, frames, told, projection)
            facts |= {
                "preset": estimator.preset,
                "weights": str(model.weights or "shipped"),
                "device": estimator.device,
            }
            facts |= {"given": sorted(told), "projection": projection}
        facts |= {key: value for key, value in (("fps", reading.fps), ("warm_up_s", warm_up)) if value}
        scorer, details, count = Scorer(warm_up), Details(pictures=pictures), 0
        with between_frames(frames.problems) as stop:
            with progress_bar() as bar, closing(outcomes):
                for outcome in bar.track(outcomes, frames.count, description="evaluating"):
                    if pairs := scorer.add(outcome):
                        details.add(outcome, pairs, scorer.time_s)
                    count += 1
                    if stop.is_set():
                        break
            if not scorer.scored:
                cause = (
                    "no frame came after --warm-up" if count else "no image has ground truth with its stamp"
                )
                raise InputError("; ".join([f"{dataset}: {cause}", *frames.problems]))
            facts |= {"frames_scored": scorer.scored, "frames_in_dataset": frames.count}
            figures = scorer.figures()
            write_json(metrics_path, {"format_version": 1} | facts | figures)
            report_path.unlink(missing_ok=True)  # If the next write fails, it would show another run.
            words = {key.replace("_", " "): value for key, value in facts.items()}
            words |= {"given": ", ".join(sorted(told)) or "nothing"} if "given" in facts else {}
            run = {"name": output.resolve().name, "facts": words, "metrics": figures} | details.as_json()
            write_report([run, *others], report_path)
            print(
                json.dumps(
                    facts | {key: value for key, value in figures.items() if key != "intervals"}, indent=2
                )
            )
