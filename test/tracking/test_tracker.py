"""The tracker alone, on bodies with known motion and noise."""

from dataclasses import replace

import numpy as np
import pytest
from support import LENS, LEVEL, STANDING, signature

from fisheye_pose3d.geometry.arrays import unit
from fisheye_pose3d.geometry.calibration import Calibration
from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.geometry.root import root_covariance
from fisheye_pose3d.geometry.skeleton import MIRRORED, bone_lengths
from fisheye_pose3d.geometry.views import turn
from fisheye_pose3d.perception.placement import NOBODY, Observations
from fisheye_pose3d.perception.pose2d import Look, Pose2D
from fisheye_pose3d.tracking.tracker import Tracker
from fisheye_pose3d.tracking.viewpoint import Viewpoint

SEATED = STANDING + np.outer(np.arange(17) >= 13, (0, -0.41, -0.41))


class Bench:
    def __init__(self, noise=1.0):
        self.tracker, self.viewpoint, self.stamp_s = Tracker(), Viewpoint(), 0.0
        self.rng, self.noise = np.random.default_rng(0), noise

    def body(self, root, shade=0.0, pose=STANDING, score=0.9, key=0, look=Look.SEEN, **more):
        root = np.array([root], float)
        joints = pose + root * (1 + self.noise * self.rng.normal(0, 0.01))
        joints = (joints + self.noise * self.rng.normal(0, 0.01, (17, 3)))[None]
        ones = np.ones((1, 17))
        region = Region.around(joints, LEVEL)
        joint_columns = unit(joints), ones, 0 * ones
        seen = Pose2D(
            region,
            np.array([more.get("detection_score", score)]),
            np.array([score]),
            *joint_columns,
            np.ones((1, 256)),
            signature(shade),
            *np.array([[key], [look]]),
            np.array([more.get("stirred", False)]),
        )
        covariance = root_covariance(root, 0.05 * np.linalg.norm(root, axis=-1), np.array([0.04]))
        return Observations(seen, joints, covariance, np.zeros(1), np.zeros(1), LENS.intrinsics[None])

    def step(self, *bodies, elapsed_s=1 / 15, pose=None, focal_sigma=0.0):
        tracker, viewpoint = self.tracker, self.viewpoint
        self.stamp_s += elapsed_s
        viewpoint.move(pose, elapsed_s)
        tracker.predict(
            self.stamp_s, viewpoint.drift_m2(tracker.tracks, elapsed_s, focal_sigma, jolted=False)
        )
        tracker.update(viewpoint.to_world(sum(bodies, NOBODY), LEVEL, None), 0.4)
        people = viewpoint.people(tracker.visible, LEVEL)
        return people.frame(Calibration(LENS, LEVEL), None, len(people)).people


@pytest.mark.parametrize("fps", [2, 10, 30])
def test_velocity_comes_from_the_stamps(fps):
    bench = Bench()
    for t in np.arange(0, 4, 1 / fps):
        (person,) = bench.step(bench.body((t - 2, 0, 3)), elapsed_s=1 / fps)
    assert person.id == 1
    np.testing.assert_allclose(person.velocity, (1, 0, 0), atol=0.15)
    np.testing.assert_allclose(person.root, (t - 2, 0, 3), atol=0.08)


def test_a_motionless_person_holds_still_and_their_bones_settle():
    bench = Bench()
    seen = [bench.step(bench.body((1, 0, 3)))[0] for _ in range(100)][30:]
    assert {person.id for person in seen} == {1}
    assert np.linalg.norm(np.std([person.root for person in seen], axis=0)) < 0.012
    assert np.mean([np.linalg.norm(person.velocity) for person in seen]) < 0.04
    assert bone_lengths(np.array([person.joints for person in seen]))[:, :8].std(0).max() < 0.003


def test_a_quick_wave_is_followed_closely():
    bench = Bench(noise=0)
    for t in np.arange(0, 2, 1 / 30):
        pose = STANDING.copy()
        pose[9] = pose[7] + turn("z", np.sin(2 * np.pi * t)) @ (pose[9] - pose[7])
        (person,) = bench.step(bench.body((0, 0, 3), pose=pose), elapsed_s=1 / 30)
        assert np.linalg.norm(person.joints[9] - person.root - pose[9]) < 0.03


def test_crossing_people_keep_their_ids_through_a_two_second_occlusion():
    bench = Bench()
    for t in np.arange(0, 6, 1 / 15):
        bodies = [bench.body((3 - t, 0, 3), 0)] + ([] if 2 < t < 4 else [bench.body((t - 3, 0, 3.4), 1)])
        people = bench.step(*bodies)
        assert {person.id: round(person.root[2] - 2.7) for person in people}.items() <= {1: 0, 2: 1}.items()
    assert len(people) == 2


def test_clothes_tell_apart_two_who_swapped_places_unseen():
    bench = Bench()
    for _ in range(10):
        bench.step(bench.body((-0.5, 0, 3), 0), bench.body((0.5, 0, 3), 1))
    people = bench.step(bench.body((0.5, 0, 3), 0), bench.body((-0.5, 0, 3), 1), elapsed_s=2)
    assert {person.id: person.root[0] > 0 for person in people} == {1: True, 2: False}


def test_the_unseen_are_dropped_within_three_tenths_of_a_second():
    bench = Bench()
    assert len(bench.step(*(bench.body((x, 0, 3)) for x in (-2, 0, 2)))) == 3
    assert [person.id for person in bench.step(bench.body((0, 0, 3)), elapsed_s=0.3)] == [2]
    assert len(bench.step(elapsed_s=0.1)) == 1
    assert bench.step(elapsed_s=0.2) == []


def test_a_doubtful_sighting_continues_a_track_but_starts_none():
    bench = Bench()
    assert bench.step(bench.body((0, 0, 3), score=0.3)) == []
    bench.step(bench.body((0, 0, 3)))
    assert len(bench.step(bench.body((0, 0, 3), score=0.3), elapsed_s=0.5)) == 1


def test_heading_holds_through_one_flip_but_follows_a_real_turn():
    bench = Bench()
    for pose in [STANDING] * 10 + [STANDING[MIRRORED]] + [STANDING] * 3:
        assert bench.step(bench.body((0, 0, 3), pose=pose))[0].heading[2] < -0.95
    for _ in range(15):
        (person,) = bench.step(bench.body((0, 0, 3), pose=STANDING @ turn("y", np.pi)))
    assert person.heading[2] > 0.95


def test_a_standing_person_has_no_velocity_while_the_camera_drives():
    bench = Bench()
    for t in np.arange(0, 4, 1 / 15):
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = turn("y", t), (500 + np.sin(t), 0, np.cos(t))
        root = (np.array([500, 0, 4]) - pose[:3, 3]) @ pose[:3, :3]
        (person,) = bench.step(bench.body(root, pose=STANDING @ pose[:3, :3]), pose=pose if t > 0.1 else None)
    assert person.id == 1 and np.linalg.norm(person.velocity) < 0.1
    np.testing.assert_allclose(person.root, root, atol=0.08)


def test_nor_through_a_learned_lens_that_is_a_little_wrong():
    bench, speeds = Bench(), []
    for t in np.arange(-1, 1, 1 / 15):
        pose = np.eye(4)
        pose[:3, :3] = turn("y", t)
        body = bench.body(np.array([0, 0, 4]) @ turn("y", 1.06 * t))
        speeds.append(np.linalg.norm(bench.step(body, pose=pose, focal_sigma=0.08)[0].velocity))
    assert np.mean(speeds) < 0.12


def test_ids_are_not_reused_after_a_reset():
    bench = Bench()
    bench.step(bench.body((0, 0, 3)))
    bench.tracker.forget()
    assert bench.step(bench.body((0, 0, 3)))[0].id == 2


def test_a_childs_size_holds_while_their_feet_are_hidden():
    """By size alone they seem 4 m away; the floor says 3 m."""
    bench = Bench(noise=0)
    for _ in range(100):
        body = bench.body((0, 0, 3), pose=0.75 * STANDING)
        bench.step(replace(body, floor_log_size=np.log([0.75]) / 0.9, floor_gain=np.array([0.9])))
    for _ in range(5):
        (person,) = bench.step(bench.body((0, 0, 4)), elapsed_s=0.2)
    assert person.id == 1 and person.root[2] == pytest.approx(3, abs=0.06)


def test_an_id_passes_from_one_camera_to_another():
    bench, behind = Bench(), Viewpoint()
    bench.step(bench.body((0, 0, 3)))
    pose = np.eye(4)
    behind.move(pose, 0.1)
    pose = np.diag([-1.0, 1, -1, 1])
    pose[2, 3] = 5
    behind.move(pose, 0.1)
    bench.tracker.predict(0.1)
    seen = behind.to_world(bench.body((0, 0, 2), pose=STANDING @ pose[:3, :3]), LEVEL, None)
    assert bench.tracker.update(seen, 0.4) == [1]


@pytest.mark.parametrize(
    ("seen", "found"),
    [
        ({"score": 0.35, "stirred": True}, True),
        ({"score": 0.35}, False),
        ({"score": 0.1, "stirred": True}, False),
        ({"score": 0.1, "stirred": True, "detection_score": 0.6}, True),
        ({"score": 0.1, "detection_score": 0.6}, False),
    ],
    ids=["faint but stirring", "a poster", "a brushed jacket", "stirring and detected", "a detected jacket"],
)
def test_evidence_gathers_at_a_place(seen, found):
    bench = Bench()
    for _ in range(5):
        people = bench.step(bench.body((0, 0, 3), **seen), elapsed_s=2)
    assert [person.id for person in people] == [1] * found


def test_a_false_alarm_fades_once_the_networks_stop_believing_it():
    bench = Bench()
    assert bench.step(bench.body((0, 0, 3), score=0.5))
    missed = bench.body((0, 0, 3), score=0, key=1, look=Look.MISSED)
    assert [len(bench.step(missed, elapsed_s=0.2)) for _ in range(3)] == [1, 0, 0]


def test_a_seated_persons_id_waits_at_the_seat_and_goes_to_nobody_across_the_room():
    bench = Bench()
    for _ in range(10):
        bench.step(bench.body((0, 0, 3), pose=SEATED), elapsed_s=0.4)
    for _ in range(6):
        bench.step(elapsed_s=0.4)
    assert [person.id for person in bench.step(bench.body((2, 0, 3), pose=SEATED))] == [2]
    for _ in range(60):
        bench.step(elapsed_s=4)
    assert [person.id for person in bench.step(bench.body((0, 0, 3), pose=SEATED))] == [1]


@pytest.mark.parametrize(
    ("shade", "seat", "expected"),
    [(0, 0, 1), (1, 0, 2), (0, 1, 2)],
    ids=["to their own seat", "a stranger takes it", "to the next seat"],
)
def test_someone_who_returns_after_five_minutes_gets_their_id_back_at_their_seat(shade, seat, expected):
    bench = Bench()
    for x, pose in [(0, SEATED)] * 25 + [(x, STANDING) for x in np.arange(0, 4, 0.2)]:
        (person,) = bench.step(bench.body((x, 0, 3), pose=pose), elapsed_s=0.2)
    assert person.id == 1
    for _ in range(75):
        bench.step(elapsed_s=4)
    for x, pose in [(x, STANDING) for x in np.arange(4, seat, -0.2)] + [(seat, SEATED)] * 15:
        (person,) = bench.step(bench.body((x, 0, 3), shade, pose), elapsed_s=0.2)
    assert person.id == expected


@pytest.mark.parametrize(("shade", "stays"), [(0, True), (1, False)], ids=["the person", "their chair"])
def test_faint_looks_hold_a_track_only_if_they_resemble_its_person(shade, stays):
    bench = Bench()
    for _ in range(20):
        bench.step(bench.body((0, 0, 3), pose=SEATED, key=1), elapsed_s=0.5)
    for _ in range(5):
        people = bench.step(bench.body((0, 0, 3), shade, SEATED, 0.3, key=1), elapsed_s=2)
    assert len(people) == stays


@pytest.mark.parametrize(("others_shade", "resumed"), [(1, True), (0, False)])
def test_a_lost_id_is_resumed_elsewhere_only_by_someone_who_is_clearly_the_same(others_shade, resumed):
    bench = Bench()
    for step in range(30):
        other = bench.body((-3, 0, 5), others_shade)
        bench.step(other, *[bench.body((0, 0, 3))] * (step < 10))
    assert (2 in [person.id for person in bench.step(other, bench.body((1.5, 0, 3)))]) == resumed


@pytest.mark.parametrize("fps", [1, 3, 60])
def test_posture_follows_a_real_change_within_a_second(fps):
    bench = Bench()
    for pose, posture in ((STANDING, "standing"), (SEATED, "sitting"), (STANDING, "standing")):
        for _ in range(fps):
            (person,) = bench.step(bench.body((0, 0, 3), pose=pose), elapsed_s=1 / fps)
        assert person.posture == posture


def test_posture_holds_while_the_networks_waver():
    bench = Bench()
    poses = [SEATED] * 3 + [STANDING, SEATED, SEATED] * 10
    assert {bench.step(bench.body((0, 0, 3), pose=pose), elapsed_s=1 / 3)[0].posture for pose in poses} == {
        "sitting"
    }


@pytest.mark.parametrize("stops", [False, True], ids=["it drives on", "it stops meanwhile"])
def test_half_a_second_without_the_cameras_pose_leaves_one_id_at_rest(stops):
    bench, people = Bench(), []
    for t in np.arange(0, 4, 1 / 15):
        pose = np.eye(4)
        pose[0, 3] = min(t, 2.2) if stops else t
        people += bench.step(bench.body((2 - pose[0, 3], 0, 3)), pose=None if 2 < t < 2.5 else pose)
    assert [person.id for person in people] == [1] * 60
    assert max(np.linalg.norm(person.velocity) for person in people[15:]) < (0.5 if stops else 0.1)


def test_a_passer_by_who_drags_a_seated_persons_track_away_does_not_keep_their_id():
    bench = Bench()
    for _ in range(30):
        bench.step(bench.body((0, 0, 3), pose=SEATED, key=1))
    for x in np.arange(0, 1.5, 0.1):
        bench.step(bench.body((x, 0, 3), 0.3, key=1))
    people = bench.step(bench.body((1.5, 0, 3), 0.3, key=1), bench.body((0, 0, 3), pose=SEATED))
    assert {person.id: round(person.root[0]) for person in people} == {1: 0, 2: 1}


@pytest.mark.parametrize(("others_shade", "recognised"), [(1, True), (0, False)])
def test_someone_who_comes_back_is_recognised_unless_another_looks_the_same(others_shade, recognised):
    bench = Bench()
    for step in range(100):
        back = [bench.body((0 if step < 10 else 3, 0, 3))] * (not 10 <= step < 90)
        people = bench.step(bench.body((-3, 0, 5), others_shade), *back, elapsed_s=0.2)
    assert sorted(person.id for person in people) == [1, 2 if recognised else 3]


@pytest.mark.parametrize(
    ("telling", "place", "recognised"),
    [(1, 3, True), (0.3, 3, False), (1, 40, False)],
    ids=["in colours", "in black", "too far to have walked"],
)
def test_only_someone_who_can_be_told_apart_and_could_have_come_is_recognised(telling, place, recognised):
    bench = Bench()
    for step in range(60):
        body = bench.body((0 if step < 10 else place, 0, 3))
        body.pose2d.signature[:] = signature(0, telling)
        people = bench.step(*[body] * (not 10 <= step < 50), elapsed_s=0.2)
    assert [person.id for person in people] == [1 if recognised else 2]


def test_looks_count_by_their_spacing_whatever_the_frame_rate():
    bench = Bench()
    for _ in range(300):
        bench.step(bench.body((0, 0, 3), key=1), elapsed_s=1 / 60)
    looks = [Look.MISSED if frame % 36 == 0 else Look.UNCHANGED for frame in range(360)]
    counts = [
        len(bench.step(bench.body((0, 0, 3), score=0, key=1, look=look), elapsed_s=1 / 60)) for look in looks
    ]
    assert 240 < sum(counts) < 360


@pytest.mark.parametrize("fps", [3, 15])
def test_someone_behind_another_is_still_reported_and_gone_once_the_place_is_seen_empty(fps):
    bench = Bench()
    for t in np.arange(0, 2, 1 / fps):
        bench.step(bench.body((0, 0, 6), shade=1), bench.body((min(t - 1.5, 0), 0, 3)), elapsed_s=1 / fps)
    for _ in range(2 * fps):
        far, near = sorted(bench.step(bench.body((0, 0, 3)), elapsed_s=1 / fps), key=lambda one: one.id)
    assert np.linalg.norm(far.root - (0, 0, 6)) < 0.3 and far.confidence.max() < 0.3 < near.confidence.min()
    for t in np.arange(0, 1, 1 / fps):
        people = bench.step(bench.body((t, 0, 3)), elapsed_s=1 / fps)
    assert [one.id for one in people] == [near.id]


def test_a_region_shrinks_as_the_camera_draws_away_from_someone_unseen():
    bench, back = Bench(), np.eye(4)
    bench.step(bench.body((0, 0, 2)), pose=np.eye(4))
    near = bench.viewpoint.expected(bench.tracker.tracks, LEVEL).where.region.extent
    back[2, 3] = -2
    bench.step(pose=back)
    far = bench.viewpoint.expected(bench.tracker.tracks, LEVEL).where.region.extent
    np.testing.assert_allclose(far, near / 2, rtol=0.03)


@pytest.mark.parametrize("fps", [2, 10, 60])
def test_a_track_that_slides_onto_a_stranger_does_not_pass_its_id_on(fps):
    bench = Bench()
    for t in np.arange(0, 4, 1 / fps):
        bodies = bench.body((0, 0, 3), float(t >= 2.5), key=1), bench.body((0.5, 0, 3), -1, key=2)
        people = bench.step(*bodies, elapsed_s=1 / fps)
    assert {person.id: person.root[0] > 0.25 for person in people} == {2: True, 3: False}


def test_two_whose_tracks_were_swapped_get_their_ids_back():
    bench = Bench()
    for step in range(75):
        left, right = (0, 1) if step < 30 else (1, 0)
        people = bench.step(bench.body((0, 0, 3), left, key=1), bench.body((0.6, 0, 3), right, key=2))
    assert {person.id: person.root[0] > 0.3 for person in people} == {1: True, 2: False}


@pytest.mark.parametrize(
    ("pose", "neighbours", "odd_steps"),
    [(STANDING, 0, range(50, 100)), (SEATED, 1, range(50, 100)), (STANDING, 1, (50, 51, 70, 71, 90))],
    ids=["alone, into the sun", "seated in company, as the lights change", "in company, briefly covered"],
)
def test_looking_different_is_not_enough_to_lose_an_id(pose, neighbours, odd_steps):
    bench = Bench()
    for step in range(100):
        others = [bench.body((0.5, 0, 3), -1, pose, key=2)] * neighbours
        people = bench.step(bench.body((0, 0, 3), float(step in odd_steps), pose, key=1), *others)
    assert sorted(person.id for person in people) == [1, 2][: 1 + neighbours]


@pytest.mark.parametrize("seed", range(6))
def test_no_id_is_ever_reported_twice_in_a_muddle(seed):
    """Six people mill about or sit in two square metres, are often missed, and now and then change looks."""
    bench, rng = Bench(), np.random.default_rng(seed)
    places, shades, ever = rng.uniform(-1, 1, 6), np.arange(6) / 2, set()
    for _ in range(250):
        places = np.clip(places + rng.normal(0, 0.2, 6) * (rng.random(6) < np.arange(6) / 8), -1, 1)
        shades = rng.permutation(shades) if rng.random() < 0.05 else shades
        bodies = [bench.body((x, 0, 3), shade, SEATED) for x, shade in zip(places, shades, strict=True)]
        ids = [one.id for one in bench.step(*(one for one in bodies if rng.random() < 0.8), elapsed_s=0.25)]
        assert len(set(ids)) == len(ids) and 0 not in ids
        ever |= set(ids)
    assert len(ever) > 6
