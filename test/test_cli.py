import json
import shutil

import cv2
import pytest
from support import SAMPLE, command

from fisheye_pose3d.cli import main
from fisheye_pose3d.io.images import read_image


@pytest.fixture
def cli(monkeypatch, tmp_path):
    """Runs the command in this process, and returns what it would exit with."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["fisheye-pose3d", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code

    return run


def results(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


def test_an_image(tmp_path, sample):
    assert command("run", SAMPLE, "--output", tmp_path).returncode == 0
    (record,) = results(tmp_path)
    assert len(record["people"]) == len(sample.labels)
    assert len(record["people"][0]["joints"]) == 17
    height, width = read_image(tmp_path / "overlays" / "ceiling.jpg").shape[:2]
    assert width == 2 * height


def test_a_folder_goes_on_past_a_broken_file(cli, tmp_path):
    (folder := tmp_path / "mes images é").mkdir()
    shutil.copy(SAMPLE, folder / "b.JPG")
    (folder / "a.jpg").write_bytes(SAMPLE.read_bytes()[:5000])
    assert "a.jpg: the image is corrupt" in cli("run", folder, "--output", folder)
    assert [record["source"] for record in results(folder)] == ["b.JPG"]
    assert (folder / "b.JPG").read_bytes() == SAMPLE.read_bytes()


def test_a_video_is_tracked_and_a_cut_one_keeps_what_was_read(cli, tmp_path, picture, sample):
    video = cv2.VideoWriter("in.avi", cv2.VideoWriter.fourcc(*"MJPG"), 10, picture.shape[1::-1])
    for _ in range(8):
        video.write(picture)
    video.release()
    sample.camera.save("lens.yaml")
    assert (
        cli("run", "in.avi", "--output", "whole", "--camera", "lens.yaml", "--up", 0, 0, -1, "--height", 3)
        == 0
    )
    records = results(tmp_path / "whole")
    assert [record["stamp_s"] for record in records] == pytest.approx([i / 10 for i in range(8)])
    assert {person["id"] for record in records for person in record["people"]} == set(
        range(1, len(sample.labels) + 1)
    )
    assert (records[0]["camera"]["fx"], records[0]["up"]) == (sample.camera.fx, [0, 0, -1])
    assert cv2.VideoCapture("whole/overlay.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 8

    data = (tmp_path / "in.avi").read_bytes()
    (tmp_path / "cut.avi").write_bytes(data[: len(data) // 2])
    assert "cut.avi: the video breaks off" in cli("run", "cut.avi", "--output", "cut", "--no-draw")
    assert 3 <= len(results(tmp_path / "cut")) <= 5


def test_no_output_overwrites_an_input(cli, tmp_path):
    (tmp_path / "overlays").mkdir()
    shutil.copy(SAMPLE, "overlays/a.jpg")
    shutil.copy(SAMPLE.with_name("annotations.json"), "metrics.json")
    assert "is an input" in cli("run", "overlays", "--output", ".")
    assert "is an input" in cli("evaluate", "metrics.json", "--output", tmp_path)
    assert (tmp_path / "overlays/a.jpg").read_bytes() == SAMPLE.read_bytes()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "nowhere.jpg"], "nowhere.jpg: no such file"),
        (["run", "."], "no images"),
        (["run", __file__], "not an image or a video"),
        (["run", SAMPLE, "--camera", "nowhere.yaml"], "nowhere.yaml: No such file"),
        (["run", SAMPLE, "--weights", SAMPLE], "ceiling.jpg: "),
        (["run", SAMPLE, "--height", "-2"], "height must"),
        (["run", SAMPLE, "--preset", "quick"], "quick"),
        (["evaluate", SAMPLE], "ceiling.jpg: "),
        (["evaluate", SAMPLE.parent, "--given", "all"], "--given takes"),
        (["train", "--stage", "pose"], "needs --data"),
        (["train", "--stage", "legs"], "--stage must"),
        (["synthesize", "--frames", "1", "--mocap", SAMPLE], "ceiling.jpg: "),
    ],
)
def test_bad_input_gets_one_line(cli, arguments, cause):
    message = cli(*arguments, "--output", "out")
    assert message.startswith("error: ") and cause in message and "\n" not in message


def test_evaluate_with_true_boxes(cli, tmp_path, sample):
    assert cli("evaluate", SAMPLE.parent, "--output", ".", "--given", "lens,up,height,boxes") == 0
    figures = json.loads((tmp_path / "metrics.json").read_text())
    assert (figures["3d"]["people"], figures["3d"]["recall"]) == (len(sample.labels), 1)
    assert figures["calibration"]["ray_error_deg"] == 0
