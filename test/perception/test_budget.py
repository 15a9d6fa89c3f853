import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from fisheye_pose3d.perception.budget import SecondLooks, affordable

JOBS = st.lists(st.tuples(st.floats(0, 10), st.floats(0.001, 0.1)), min_size=1, max_size=20)


@settings(derandomize=True, max_examples=50)
@given(JOBS, st.floats(0, 0.3))
def test_the_most_urgent_jobs_that_fit_are_done(jobs, budget_s):
    urgency, cost_s = np.array(jobs).T
    chosen, due = affordable(urgency, cost_s, budget_s), urgency >= 1
    assert not (chosen & ~due).any() and chosen.any() == due.any()
    assert chosen.sum() <= 1 or cost_s[chosen].sum() <= budget_s + 1e-9
    assert urgency[chosen].min(initial=np.inf) >= urgency[~chosen].max(initial=0)
    assert (affordable(urgency, cost_s, None) == due).all()


def test_second_looks_go_round_and_a_plain_newcomer_never_waits():
    looks, keys, granted = SecondLooks(), np.arange(1, 11), np.zeros(11)
    for step in range(600):
        looks.earn(step / 10, keys, len(keys), np.inf)
        granted += looks.grant(np.append(keys, 0), np.append(np.ones(10), np.inf))
    assert granted[-1] == 600
    assert 22 < granted[:-1].sum() < 28 and np.ptp(granted[:-1]) <= 1
