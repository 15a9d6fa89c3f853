import numpy as np

from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.perception.detection import Detections
from fisheye_pose3d.perception.leads import Leads

PLACE = Region(np.eye(3)[None], np.array([[0.2, 0.5]]))


def examined(leads, score, now_s):
    leads.add(Detections(PLACE, np.array([score]), np.zeros(1, int)), now_s)
    waiting, _ = leads.waiting(now_s)
    leads.close(np.ones(len(waiting), bool))
    return bool(waiting)


def test_clutter_is_examined_ever_more_seldom_and_a_newcomer_there_at_once():
    leads = Leads()
    assert [second for second in range(100) if examined(leads, 0.25, second)] == [0, 6, 18, 42, 90]
    assert examined(leads, 0.6, 100)


def test_someone_at_a_door_does_not_hold_up_the_next():
    leads = Leads()
    assert examined(leads, 0.3, 0)
    leads.forget(PLACE)
    assert examined(leads, 0.3, 1)
