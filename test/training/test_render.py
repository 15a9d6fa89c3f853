import json

import numpy as np
import pytest

from fisheye_pose3d import InputError
from fisheye_pose3d.calibration.files.rig_file import read_rig
from fisheye_pose3d.datasets.annotations import read_dataset
from fisheye_pose3d.geometry.arrays import unit
from fisheye_pose3d.geometry.posture import POSTURES, posture_probabilities
from fisheye_pose3d.geometry.skeleton import body_axes, mid_hip
from fisheye_pose3d.images import read_image
from fisheye_pose3d.io.sources import open_source
from fisheye_pose3d.training.render import poses, work_poses
from fisheye_pose3d.training.render.body import posed_joints
from fisheye_pose3d.training.render.furnishings import TABLE_HEIGHT_M
from fisheye_pose3d.training.render.room import Room
from fisheye_pose3d.training.render.seating import arrange_tables
from fisheye_pose3d.training.render.sequences import Drive
from fisheye_pose3d.training.render.surveillance import SurveillanceLook
from fisheye_pose3d.training.render.synthesize import Recipe, synthesize
from fisheye_pose3d.training.render.workplaces import workplace_rig


def test_labels_agree_with_the_lens_and_the_floor(rendered):
    images = read_dataset(rendered)
    assert {image.mount for image in images} == {"ceiling", "forward"}
    for image in images:
        assert read_image(image.path).shape[:2] == (image.height, image.width)
        for label in image.labels:
            seen = label.visibility > 0
            np.testing.assert_allclose(
                image.camera.project(label.joints_cam_m)[seen], label.pixels[seen], atol=0.2
            )
            assert 0 < (label.joints_cam_m @ image.up).min() + image.height_m < 0.3


def test_the_body_follows_the_pose(studio):
    rng = np.random.default_rng(0)
    wanted, names = studio.poses.draw(rng, 300)
    build = studio.body.build(rng)
    joints = posed_joints(
        build.moments, studio.body.transforms(build.heads, studio.body.rotations(wanted, rng))
    )
    limbs = unit(joints[:, [7, 8, 9, 10, 13, 14, 15, 16]] - joints[:, [5, 6, 7, 8, 11, 12, 13, 14]])
    assert (limbs * wanted[:, poses.UPPER_ARMS + poses.FOREARMS + poses.THIGHS + poses.SHINS]).sum(
        -1
    ).min() > 0.95
    found = posture_probabilities(joints, np.ones(joints.shape[:2]), np.array([0, 0, 1]), None).argmax(1)
    assert (np.array(POSTURES)[found] == names)[names != ""].mean() > 0.97


def test_mocap_subjects_are_held_out_whole(tmp_path):
    joints = np.random.default_rng(0).integers(-500, 500, (5, 20, 3))
    np.savez(
        tmp_path / "mocap.npz",
        joints_mm=joints,
        clip_names=["07_01", "08_01", "07_02"],
        clip_lengths=[2, 1, 2],
    )
    assert [
        len(poses.PoseLibrary(tmp_path / "mocap.npz", held_out=held)._captured) for held in (False, True)
    ] == [4, 1]


def test_a_seed_gives_the_same_frames_and_a_dataset_is_never_overwritten(rendered, tmp_path):
    again = read_dataset(synthesize(Recipe(frames=2, seed=11, held_out=True), tmp_path))
    assert again[1].path.read_bytes() == read_dataset(rendered)[1].path.read_bytes()
    with pytest.raises(InputError, match="already holds"):
        synthesize(Recipe(frames=1), tmp_path)


def test_a_workplace_is_crowded_with_people_who_sit_under_the_camera(tmp_path):
    images = read_dataset(synthesize(Recipe(4, width=480, mount="ceiling", scene="workplace"), tmp_path))
    people = [(label, image) for image in images for label in image.labels if not label.ignore]
    assert len(people) >= 4 * 8
    assert np.mean([label.posture == "sitting" for label, _ in people]) > 0.5
    cosines = np.array([-unit(mid_hip(label.joints_cam_m)) @ image.up for label, image in people])
    assert (cosines > np.cos(np.radians(45))).mean() > 0.3
    for label, image in people:
        assert 0 < (label.joints_cam_m @ image.up).min() + image.height_m < 0.3
    with pytest.raises(InputError, match="stills only"):
        synthesize(Recipe(4, fps=10, scene="workplace"), tmp_path / "sequence")


def test_in_a_passage_people_walk_close_under_the_camera(tmp_path):
    images = read_dataset(synthesize(Recipe(4, width=480, scene="passage"), tmp_path))
    walkers = [(one, image) for image in images for one in image.labels if one.velocity is not None]
    cosines = [-unit(mid_hip(label.joints_cam_m)) @ image.up for label, image in walkers]
    assert len(walkers) >= 4 * 2 and np.median(cosines) > np.cos(np.radians(40))
    for label, _ in walkers:
        assert body_axes(label.joints_cam_m)[:, 0] @ unit(label.velocity) > 0.8


def test_a_walker_is_smeared_along_their_way_and_nothing_else_is():
    rng = np.random.default_rng(0)
    image = rng.integers(256, size=(1, 200, 3), dtype=np.uint8).repeat(200, 0)
    silhouette, look = np.pad(np.ones((40, 40), bool), 80), SurveillanceLook.random(rng)
    across, along = (look.smeared(image, silhouette, speed, rng) for speed in 1000 * np.eye(2))
    assert across[silhouette].std() < 0.6 * image[silhouette].std() and (across[:80] == image[:80]).all()
    assert (along == image).all()


def test_working_poses_put_the_body_where_their_names_say(studio):
    rng = np.random.default_rng(0)
    figure = studio.figure(rng)

    def heights(make):
        """Each joint's median height, as a share of the stature."""
        rotations = studio.body.rotations(np.array([make(rng) for _ in range(15)]), rng)
        joints = [studio.place(figure, one, np.zeros(3), 0)[1] for one in rotations]
        return np.median(joints, 0)[:, 2] / figure.build.stature_m

    nose, wrist, hip = 0, 9, 11
    assert heights(work_poses.at_desk)[wrist] * 1.7 == pytest.approx(TABLE_HEIGHT_M + 0.05, abs=0.08)
    bent = heights(work_poses.bent_over)
    assert bent[hip] > 0.45 and bent[nose] < 0.75
    assert heights(work_poses.crouching)[hip] < 0.27
    assert heights(work_poses.lying).max() < 0.25


def test_tables_stay_in_the_room_and_their_seats_face_them():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        rig = workplace_rig(rng, 256)
        room = Room.around(rig, rng, min_reach_m=2.4)
        tables = arrange_tables(room, rig, 5, rng)
        assert tables
        for table in tables:
            assert (table.centre[:2] + table.half_size <= room.high[:2] + 1e-9).all()
            for seat in table.seats(0.6):
                assert table.distance_m(seat.behind(0.3)) == pytest.approx(0.3)
                assert min(other.distance_m(seat.behind(0.3)) for other in tables) > 0.29


def test_a_sequence_has_true_poses_and_velocities(tmp_path):
    images = read_dataset(
        synthesize(Recipe(frames=12, width=320, people=6, fps=10, drive=Drive(1, 1)), tmp_path)
    )
    before, after = images[-2:]
    assert after.stamp_s - before.stamp_s == pytest.approx(0.1)
    assert np.linalg.norm(after.camera_pose[:3, 3] - before.camera_pose[:3, 3]) == pytest.approx(
        0.1, abs=1e-3
    )
    earlier = {
        label.person_id: before.camera_pose @ (*mid_hip(label.joints_cam_m), 1) for label in before.labels
    }
    both = [label for label in after.labels if label.person_id in earlier]
    moved = [
        after.camera_pose @ (*mid_hip(label.joints_cam_m), 1) - earlier[label.person_id] for label in both
    ]
    stated = np.array([after.camera_pose[:3, :3] @ label.velocity for label in both])
    assert np.abs(stated).max() > 0.3
    np.testing.assert_allclose(np.array(moved)[:, :2] / 0.1, stated[:, :2], atol=0.15)


def test_a_shard_in_two_processes_holds_the_same_frames_as_the_whole(rendered, tmp_path):
    shard = read_dataset(synthesize(Recipe(frames=30, seed=11, held_out=True), tmp_path, "3/10", workers=2))
    assert [image.path.read_bytes() for image in shard] == [
        image.path.read_bytes() for image in read_dataset(rendered)[6:9]
    ]


def test_several_cameras_film_one_scene(tmp_path):
    recipe = Recipe(frames=2, width=257, people=2, fps=10, drive=Drive(1, 0), cameras=2)
    labels = json.loads(synthesize(recipe, tmp_path).read_text())
    front, back = (one.pose for one in read_rig(tmp_path / "rig.yaml").values())
    assert unit(front[:2, 2]) @ unit(back[:2, 2]) == pytest.approx(-1)
    assert np.linalg.norm(np.array(labels["rig_poses"]["1"])[:3, 3]) == pytest.approx(0.1, abs=1e-3)
    assert [one["person_id"] for one in labels["frames"]["1"]] == [1, 2]
    assert [item.image.shape[:2] for item in open_source(tmp_path / "c1.mp4", 10)] == [(256, 256)] * 2
    with pytest.raises(InputError, match="already holds"):
        synthesize(recipe, tmp_path)
