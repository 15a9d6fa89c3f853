import csv
import json
import shutil

import cv2
import numpy as np
import pytest
from support import ROOT, SAMPLE, command, results

from fisheye_pose3d.calibration.files.rig_file import SavedCamera, read_rig, write_rig
from fisheye_pose3d.calibration.files.store import read_calibration
from fisheye_pose3d.evaluation.bench import cases
from fisheye_pose3d.geometry.fitting import angles_deg, ray_error_deg
from fisheye_pose3d.geometry.floor_frame import FloorFrame, heading_deg, transformed
from fisheye_pose3d.geometry.skeleton import mid_hip
from fisheye_pose3d.images import read_image
from fisheye_pose3d.io.sources import open_source
from fisheye_pose3d.io.steps import FLOOR_FIELDS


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

    part = "--start", "0.1s", "--stride", 2, "--max-frames", 3
    assert cli("run", "in.avi", "--output", "part", "--camera", "lens.yaml", "--no-draw", *part) == 0
    counts = list(csv.DictReader((tmp_path / "part/counts.csv").open()))
    assert [(row["index"], round(float(row["stamp_s"]), 6)) for row in counts] == [
        ("1", 0.1),
        ("3", 0.3),
        ("5", 0.5),
    ]
    assert [int(row["people"]) for row in counts] == [
        len(one["people"]) for one in results(tmp_path / "part")
    ]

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
        (["run", SAMPLE, "--start", "1"], "ceiling.jpg: it ends before --start"),
        (["run", SAMPLE, "--start", "1s"], "stills have no time"),
        (["run", SAMPLE, "--start", "-1"], "--start takes"),
        (["run", SAMPLE, "--landmark", "1,2,3,4"], "--landmark takes U,V=X,Y"),
        (["run", SAMPLE, "--landmark", "1,2=3,4"], "two or more"),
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


def test_calibrate_writes_what_run_and_ros_read_and_draws_it(cli, tmp_path, sample):
    assert cli("calibrate", SAMPLE, "--output", "camera.yaml") == 0
    saved = read_calibration(tmp_path / "camera.yaml")
    assert ray_error_deg(sample.camera, saved.camera) < 1.5 and angles_deg(saved.up, sample.up) < 1.5
    assert saved.height_m == pytest.approx(sample.height_m, rel=0.15)
    assert (read_image(tmp_path / "camera.check.jpg")[:, :960] @ (-1, 2, -1) > 200).mean() > 0.0005
    assert cli("run", SAMPLE, "--camera", "camera.yaml", "--output", ".", "--no-draw") == 0
    assert results(tmp_path)[0]["camera"]["fx"] == saved.camera.fx


def test_tables_keep_names_as_text_and_trc_stands_on_the_floor(cli, tmp_path, sample):
    (folder := tmp_path / "in").mkdir()
    for name in ("=1+1;@2.jpg", "b.jpg"):
        shutil.copy(SAMPLE, folder / name)
    assert (
        cli(
            "run",
            folder,
            "--fps",
            10,
            "--output",
            ".",
            "--format",
            "csv,trc",
            "--no-draw",
            "--height",
            sample.height_m,
        )
        == 0
    )
    rows, people = list(csv.DictReader((tmp_path / "results.csv").open())), results(tmp_path)[0]["people"]
    assert len(rows) == 2 * len(people) and rows[0]["source"] == "'=1+1;'@2.jpg"
    assert float(rows[0]["left_wrist_z"]) == people[0]["joints"][9][2]
    lines = [line.split("\t") for line in (tmp_path / "trc/person_1.trc").read_text().splitlines()]
    assert lines[2][:5] == ["10", "10", "2", "18", "m"] and lines[7][:2] == ["2", "0.1000"]
    heights = dict(zip(lines[3][2::3], map(float, lines[6][3::3]), strict=True))
    assert 0 < min(heights["LAnkle"], heights["RAnkle"]) < 0.25 and 0.9 < heights["Nose"] < 1.9
    assert heights["Neck"] == pytest.approx((heights["LShoulder"] + heights["RShoulder"]) / 2, abs=1e-4)
    assert [len(rows[0]), *list(rows[0])[114:]] == [119, "right_ankle_confidence", *FLOOR_FIELDS]
    assert [float(rows[0][key]) for key in FLOOR_FIELDS] == [people[0][key] for key in FLOOR_FIELDS]
    assert sorted(path.name for path in (tmp_path / "trc").iterdir()) == [
        f"person_{n + 1}.trc" for n in range(len(people))
    ]


def test_landmarks_put_people_on_the_users_plan_and_no_picture_is_kept(cli, tmp_path, sample, capsys):
    """The plan is turned by 90 degrees from the camera's own floor, and the height that is given is wrong."""
    to_plan = FloorFrame().from_camera(sample.up, sample.height_m)
    to_plan[:2] = -to_plan[1] + (0, 0, 0, 10), to_plan[0] + (0, 0, 0, 5)
    places = np.array([(8, 4, 0), (12, 5, 0), (10, 7, 0)])
    pixels = sample.camera.project(transformed(np.linalg.inv(to_plan), places))
    marks = [f"--landmark={u},{v}={x},{y}" for (u, v), (x, y, _) in zip(pixels, places, strict=True)]
    shutil.copy(SAMPLE, "a.jpg")
    assert cli("run", ".", "--output", ".", "--no-pictures", "--height", 1.08 * sample.height_m, *marks) == 0
    assert open_source(tmp_path, None).paths == [tmp_path / "a.jpg"]  # The floor plan is no input of a rerun.
    (record,) = results(tmp_path)
    found = np.array([[person[key] for key in FLOOR_FIELDS] for person in record["people"]])
    for label in sample.labels:
        body = transformed(to_plan, label.joints_cam_m)
        gaps = np.linalg.norm(found[:, :3] - mid_hip(body), axis=1)
        assert gaps.min() < 0.25 and abs((found[gaps.argmin(), 3] - heading_deg(body) + 180) % 360 - 180) < 30
    said = capsys.readouterr().out
    assert f"people: at most {len(found)} at once" in said and "plan: camera at 10.0" in said
    assert said.splitlines()[-4:] == ["overlays", "floorplan.png", "counts.csv", "results.jsonl"]
    overlay = read_image(tmp_path / "overlays/a.jpg")
    assert (np.abs(overlay[:, : len(overlay)].astype(int) - 48) < 4).mean() > 0.93


def test_calibrate_without_pictures_leaves_none(cli, tmp_path):
    shutil.copy(SAMPLE, "camera.check.jpg")
    assert cli("calibrate", SAMPLE, "--output", "camera.yaml", "--no-pictures") == 0
    assert [path.name for path in tmp_path.iterdir()] == ["camera.yaml"]


def test_calibrate_saves_a_rig_draws_it_and_names_a_camera_that_it_could_not_place(cli, tmp_path, picture):
    for name, image in (
        ("door", cv2.resize(picture, (640, 640))),
        ("attic", np.zeros((64, 64, 3), np.uint8)),
    ):
        (tmp_path / name).mkdir()
        cv2.imwrite(f"{name}/0.png", image)
    said = cli("calibrate", "door", "attic", "--fps", 10, "--height", 2.8, "--output", "rig.yaml")
    assert said.startswith("error: attic: it is not placed")
    rig = read_rig(tmp_path / "rig.yaml")
    assert rig["door"].pose[:3, 3] == pytest.approx((0, 0, 2.8)) and rig["attic"].pose is None
    assert {path.name for path in tmp_path.glob("rig.*")} >= {"rig.plan.png", "rig.door.check.jpg"}


def test_a_distance_scales_a_saved_rig_and_a_projection_reaches_every_camera(cli, tmp_path):
    saved = {}
    for name, x in (("door", 0), ("attic", 3)):
        (tmp_path / name).mkdir()
        cv2.imwrite(f"{name}/0.png", np.zeros((64, 128, 3), np.uint8))
        saved[name] = SavedCamera(
            None, np.array([(1, 0, 0, x), (0, -1, 0, 0), (0, 0, -1, 2), (0, 0, 0, 1.0)])
        )
    write_rig(saved, tmp_path / "rig.yaml")
    line = "run", "door", "attic", "--fps", 10, "--camera", "rig.yaml", "--no-draw", "--output", "out"
    assert cli(*line, "--distance", "door", "attic", 4.5, "--projection", "equirectangular") == 0
    cameras = results(tmp_path / "out")[0]["cameras"]
    assert [row[3] for row in cameras["attic"]["pose"]] == pytest.approx([4.5, 0, 3, 1])
    assert {one["camera"]["projection"] for one in cameras.values()} == {"equirectangular"}


def test_the_version(cli, capsys):
    assert cli("--version") == 0
    assert f"<version>{capsys.readouterr().out.split()[1]}</version>" in (ROOT / "package.xml").read_text()


def test_bench_times_a_clip_after_its_first_second(cli, tmp_path, picture, sample):
    video = cv2.VideoWriter("in.avi", cv2.VideoWriter.fourcc(*"MJPG"), 5, picture.shape[1::-1])
    for _ in range(8):
        video.write(picture)
    video.release()
    assert cli("bench", "--clip", "in.avi", "--interface", "library") == 0
    report = json.loads((tmp_path / "bench/bench.json").read_text())
    assert [(case["clip"], case["fps"], case["found"]) for case in report["cases"]] == [
        ("in.avi", 5, len(sample.labels))
    ]
    assert {"avx2", "asimd"} & set(report["hardware"]["instructions"])
    assert "longer than a second" in cli("bench", "--clip", "in.avi", "--fps", 30, "--interface", "library")


def test_bench_times_every_interface(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(cases, "SCENE_FRAMES", 3)
    monkeypatch.setattr(cases, "SCENE_WIDTH_PX", 640)
    assert command("bench", "--interface", "gui").returncode == 1
    assert (
        cli(
            "bench",
            "--size",
            640,
            "--people",
            1,
            "--frames",
            10,
            "--interface",
            "library",
            "--interface",
            "command",
        )
        == 0
    )
    library, run = json.loads((tmp_path / "bench/bench.json").read_text())["cases"]
    assert library["found"] >= 1 and library["stages_ms"]["look"] > 0 and run["p99_ms"] >= run["median_ms"]
    assert (
        command(
            "bench", "--size", 640, "--people", 1, "--frames", 10, "--interface", "node", "--output", "bench"
        ).returncode
        == 0
    )
    (node,) = json.loads((tmp_path / "bench/bench.json").read_text())["cases"]
    assert (
        node["interface"] == "node"
        and min(node[key] for key in ("core_ms", "median_ms", "peak_mb", "rate_hz")) > 0
    )
