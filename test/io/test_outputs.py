"""An output is whole or reported, and a folder holds one run."""

import csv
import resource
import shutil
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from mcap.reader import NonSeekingReader, make_reader
from rosbags.rosbag2 import Reader
from support import LENS, SAMPLE, frame_of, person, results

from fisheye_pose3d import InputError
from fisheye_pose3d.io.frames import SourceFrame
from fisheye_pose3d.io.outputs import claiming
from fisheye_pose3d.io.results_file import ResultsWriter
from fisheye_pose3d.io.sources import ImageFiles, Source
from fisheye_pose3d.io.steps import Floor

EVERYTHING = ("overlay", "csv", "trc", "mcap")
IMAGE = np.random.default_rng(0).integers(256, size=(40, 40, 3), dtype=np.uint8)


class Film(Source):
    def __iter__(self):
        raise NotImplementedError


FILM = Film([Path("in.mp4")], 0, 10)


def feed(writer, count, number=1, name="in.mp4"):
    for index in range(count):
        source = SourceFrame(Path(name), index, np.roll(IMAGE, index, 0), index / 10)
        writer.write(
            Floor().step(source, replace(frame_of(person(number=number)), camera=LENS.resized(40, 40)))
        )


def run(folder, formats, count=1, source=FILM, **options):
    with closing(ResultsWriter(folder, source, [], formats)) as writer:
        feed(writer, count, **options)


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def frames_in(folder):
    """How many frames each output holds, as other programs read it."""
    counts = {"results.jsonl": len(results(folder))}
    if (path := folder / "results.csv").exists():
        rows = list(csv.reader(path.read_text().splitlines()))
        assert {len(row) for row in rows} == {len(rows[0])}
        counts[path.name] = len(rows) - 1
    if (path := folder / "trc/person_1.trc").exists():
        lines = [line.split("\t") for line in path.read_text().splitlines()]
        assert int(lines[2][2]) == len(lines) - 6 and {len(line) for line in lines[6:]} == {56}
        counts[path.name] = len(lines) - 6
    if (path := folder / "overlay.mp4").exists():
        counts[path.name] = sum(iter(cv2.VideoCapture(str(path)).grab, False))
    if (path := folder / "bag/bag.mcap").exists():
        with Reader(path.parent) as bag:
            counts[path.name] = len(list(bag.messages())) / 4
        for reader in (make_reader, NonSeekingReader):
            with path.open("rb") as file:
                assert len(list(reader(file, validate_crcs=True).iter_messages())) == 4 * counts[path.name]
    return counts


def test_what_a_kill_would_leave_can_be_read(tmp_path):
    with closing(ResultsWriter(tmp_path, FILM, [], EVERYTHING)) as writer:
        feed(writer, 12)
        writer.wait()
        counts = frames_in(tmp_path)
    assert counts.pop("overlay.mp4") >= 11 and list(counts.values()) == [12] * 4
    assert list(frames_in(tmp_path).values()) == [12] * 5
    assert cv2.VideoCapture(str(tmp_path / "overlay.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 12


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    ("formats", "size", "name"),
    [
        (["csv", "trc"], 5000, "results.jsonl"),
        (["overlay"], 90_000, "overlay.mp4"),
        (["mcap"], 90_000, "bag.mcap"),
    ],
)
def test_a_full_disk_is_named_and_what_was_written_can_be_read(tmp_path, formats, size, name):
    with pytest.raises(OSError, match=name), room_for(size):
        run(tmp_path, formats, 50)
    counts = frames_in(tmp_path)
    assert len(counts) == 1 + len(formats) and 0 < counts[name] >= counts["results.jsonl"] - 2


def test_a_later_run_removes_the_earlier_ones_files_and_no_others(tmp_path):
    run(tmp_path, ["overlay"], source=ImageFiles([Path("a.png")], None), name="a.png")
    (tmp_path / "trc").mkdir()
    own = ["notes.txt", "overlays/b.jpg", "trc/person_1_edited.trc"]
    for name in own:
        shutil.copy(SAMPLE, tmp_path / name)
    run(tmp_path, EVERYTHING)
    run(tmp_path, ["trc"], number=2)
    assert names(tmp_path) == sorted(
        [*own, "counts.csv", "floorplan.png", "results.jsonl", "trc/person_2.trc"]
    )
    assert not (tmp_path / "bag").exists()


@pytest.mark.parametrize("name", ["results.csv", "overlay.mp4", "bag/metadata.yaml", "trc/person_7.trc"])
def test_a_users_file_with_an_outputs_name_is_never_lost(tmp_path, name):
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    path.write_text("mine")
    run(tmp_path, [])
    with pytest.raises(InputError, match=f"{name} is not from an earlier run"):
        run(tmp_path, EVERYTHING)
    assert path.read_text() == "mine" and len(results(tmp_path)) == 1


@pytest.mark.parametrize(
    ("command", "source", "output"),
    [("run", SAMPLE, "out"), ("evaluate", SAMPLE.parent, "out"), ("calibrate", SAMPLE, "camera.yaml")],
)
def test_a_second_run_into_one_place_is_refused(cli, tmp_path, command, source, output):
    with claiming(tmp_path / output, folder=output == "out"):
        assert f"{output}: another run is writing" in cli(command, source, "--output", output)
    assert names(tmp_path) == []


def test_evaluate_names_the_report_that_did_not_fit_and_keeps_no_older_one(cli, tmp_path):
    words = "evaluate", SAMPLE.parent, "--output", ".", "--given", "lens,up,height,boxes"
    assert cli(*words) == 0
    with room_for(15_000):
        assert "report.html" in cli(*words)
    assert names(tmp_path) == ["metrics.json"]
