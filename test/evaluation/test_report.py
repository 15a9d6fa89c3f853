"""`evaluate` on bags and recordings, and its report in a real browser."""

import base64
import json
import os
import re
import shutil
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from support import SAMPLE, frame_of, person

from fisheye_pose3d.datasets.annotations import Label, LabelledImage
from fisheye_pose3d.evaluation.details import Details
from fisheye_pose3d.evaluation.predict import Outcome
from fisheye_pose3d.evaluation.report import write_report
from fisheye_pose3d.evaluation.summary import Scorer
from fisheye_pose3d.io.bags.writer import BagWriter
from fisheye_pose3d.messages.bag_types import make

HOSTILE = "<img src=x onerror=document.title=1><!--{{hash}}<script>"


@pytest.fixture(scope="module")
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("chromium and chromium-driver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (
        "headless",
        "disable-gpu",
        "disable-background-networking",
        "disable-component-update",
        "disable-quic",
    ):
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, Service(shutil.which("chromedriver"))) as driver:
        driver.set_window_size(1280, 900)
        yield driver


def figures(folder):
    return json.loads((folder / "metrics.json").read_text())


def test_a_bag_its_annotations_and_a_recording_score_alike(cli, tmp_path, walk):
    for name, dataset in (("json", walk), ("bag", walk / "bag")):
        assert cli("evaluate", dataset, "--output", name, "--given", "lens,up,height") == 0
    assert (
        cli("run", walk / "bag", "--floor-frame", "odom", "--output", "run", "--format", "mcap", "--no-draw")
        == 0
    )
    assert cli("evaluate", walk / "bag", "--predictions", "run/bag", "--output", "recorded") == 0
    expected, *others = (figures(tmp_path / name) for name in ("json", "bag", "recorded"))
    assert expected["tracking"]["mota"] > 0.7 and others[1]["delivery"]["frames_dropped"] == 0
    for other in others:
        assert other["3d"] == pytest.approx(expected["3d"], rel=0.05, abs=2)
        assert other["tracking"]["idf1"] == pytest.approx(expected["tracking"]["idf1"], abs=0.03)
    assert cli("evaluate", walk, "--fps", 5, "--predictions", "run/bag", "--output", "half") == 0
    assert figures(tmp_path / "half")["delivery"]["frames_dropped"] == 20
    assert "no ground truth topic" in cli("evaluate", write_without_truth(tmp_path), "--output", "none")


def write_without_truth(folder):
    with closing(BagWriter(folder / "plain")) as bag:
        bag.write(0, {"/image": make.image(make.header(0, "eye"), np.zeros((8, 8, 3), np.uint8))})
    return folder / "plain"


def test_two_runs_side_by_side_with_names_as_text_and_a_view_that_turns(cli, tmp_path, walk, browser):
    annotations = json.loads(SAMPLE.with_name("annotations.json").read_text())
    annotations["images"][0]["file_name"] = shutil.copy(SAMPLE, f"{HOSTILE}.jpg")
    (folder := tmp_path / "a<" / "script>").mkdir(parents=True)
    shutil.move(f"{HOSTILE}.jpg", folder)
    (folder / "annotations.json").write_text(json.dumps(annotations))
    assert cli("evaluate", walk, "--output", "walk") == 0
    assert cli("evaluate", folder, "--output", HOSTILE, "--compare", "walk") == 0

    browser.get((tmp_path / HOSTILE / "report.html").as_uri())
    text = browser.find_element("tag name", "body").text
    assert browser.get_log("browser") == [] and browser.title == "fisheye_pose3d evaluation"
    assert (
        browser.execute_script(
            "return performance.getEntriesByType('resource').filter(r => !r.name.startsWith('data:'))"
        )
        == []
    )
    assert (
        f"{HOSTILE}.jpg: 0 of" in text
        and "a</script>" in text
        and "NaN" not in text
        and "undefined" not in text
    )
    differences, cards = (one.text for one in browser.find_elements("tag name", "section")[:2])
    assert all(f"{figures(tmp_path / run)['3d']['mrpe_mm']:.0f}" in cards for run in (HOSTILE, "walk"))
    assert len(browser.find_elements("tag name", "h2")) == 10

    assert "dataset" in differences and "walk" in differences and "preset" not in differences

    view = browser.find_element("tag name", "canvas")
    before = browser.execute_script("arguments[0].scrollIntoView(); return arguments[0].toDataURL()", view)
    webdriver.ActionChains(browser).drag_and_drop_by_offset(view, 60, 10).perform()
    assert browser.execute_script("return arguments[0].toDataURL()", view) != before


def test_each_miss_and_switch_is_shown_where_it_happened_and_can_be_enlarged(tmp_path, browser):
    """Person 7 has id 1, is missed twice, and comes back as id 2."""
    scorer, details, true = Scorer(), Details(), person((1, 0, 3), box=(960, 320, 60, 200, 0))
    label = Label(true.box, true.pixels, np.full(17, 2), true.joints, person_id=7)
    for index, number in enumerate((1, None, None, 2)):
        truth = LabelledImage(Path(f"frame {index}"), 1280, 1280, [label], stamp_s=100 + index)
        found = [person((1, 0, 3), number, true.box)] if number else []
        outcome = Outcome(truth, np.zeros((1280, 1280, 3), np.uint8), frame_of(*found), tracked=True)
        details.add(outcome, scorer.add(outcome), scorer.time_s)
    run = {"name": "run", "facts": {}, "metrics": scorer.figures()} | details.as_json()
    write_report([run], tmp_path / "report.html")

    browser.get((tmp_path / "report.html").as_uri())
    assert [one.text for one in browser.find_elements("class name", "crop")] == [
        "Person 7: missed in 2 labelled frames\nframe 1, 1.0 s, at (3.0, -1.0) m",
        "Person 7: id 1 became 2\nframe 3, 3.0 s, at (3.0, -1.0) m",
    ]
    small = browser.find_elements("css selector", ".crop img")[1]
    small.click()
    large, ring = (browser.find_element("css selector", f"dialog {part}").rect for part in ("img", ".ring"))
    middle = [
        (ring[at] + ring[side] / 2 - large[at]) / large[side]
        for at, side in (("x", "width"), ("y", "height"))
    ]
    assert large["width"] > 3 * small.rect["width"] and middle == pytest.approx([0.75, 0.25], abs=0.01)
    assert browser.get_log("browser") == []


def test_no_pictures_also_keeps_out_those_of_the_compared_run(cli, tmp_path):
    def pictured(name):
        jpegs = re.findall(r'"jpeg": "(.*?)"', (tmp_path / name / "report.html").read_text())
        images = [cv2.imdecode(np.frombuffer(base64.b64decode(one), np.uint8), 0) for one in jpegs]
        return [bool((np.abs(image - np.median(image)) > 8).mean() > 0.3) for image in images]

    given = SAMPLE.parent, "--given", "lens,up"
    assert cli("evaluate", *given, "--output", "open") == 0
    assert cli("evaluate", *given, "--output", "private", "--compare", "open", "--no-pictures") == 0
    assert pictured("open") == [True] and pictured("private") == [False]
