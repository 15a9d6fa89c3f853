"""Which poses are of one person."""

import numpy as np
from support import LEVEL, STANDING

from fisheye_pose3d.geometry.arrays import unit
from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.perception.detection import NO_DETECTIONS
from fisheye_pose3d.perception.pose2d import Pose2D
from fisheye_pose3d.perception.verifier import Candidates


def poses(*bodies, scores=(0.9, 0.6), keys=(0, 0)):
    joints, zeros = np.array(bodies), np.zeros((len(bodies), 17))
    columns = np.array(scores), np.array(scores), unit(joints), zeros + 0.9, zeros, zeros, zeros
    looks = np.zeros(len(bodies), int), np.zeros(len(bodies), bool)
    return Pose2D(Region.around(joints, LEVEL), *columns, np.array(keys), *looks)


def kept(some, **options):
    return Candidates(NO_DETECTIONS, np.zeros(0), 0.1, **options).settled(some)


ADULT = STANDING + (0, 0, 3)


def test_neighbours_are_two_people():
    assert len(kept(poses(ADULT, ADULT + (0.4, 0, 0)))) == 2


def test_two_guesses_at_hidden_legs_are_one_person_who_keeps_the_older_key():
    seated = ADULT + np.outer(np.arange(17) >= 7, (0.6, -0.3, 0))
    assert kept(poses(ADULT, seated, keys=(8, 3)), seniors=(3, 8)).key.tolist() == [3]


def test_a_leg_is_no_person_but_a_child_in_front_of_it_is():
    small = 0.4 * STANDING + (0.1, 0.45, 3)
    assert len(kept(poses(ADULT, small))) == 1
    assert len(kept(poses(ADULT, small, scores=(0.9, 0.88)))) == 2


def test_a_walker_who_is_plainly_not_there_gets_no_second_look_but_someone_at_rest_does():
    looks = poses(*[ADULT] * 4, scores=(0.02, 0.02, 0.2, 0.9), keys=(1, 2, 3, 4))
    candidates = Candidates(NO_DETECTIONS, np.zeros(0), 0.1, doubt_score=0.4, remembered=looks[1:2])
    assert candidates.in_doubt(looks).tolist() == [False, True, True, False]
