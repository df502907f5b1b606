import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.stats import spearmanr

from headstart.models.support import NEIGHBOUR, Support, _distances


def test_the_kernel_finds_the_neighbours_that_scipy_does():
    rng = np.random.default_rng(0)
    points, queries = (rng.normal(size=(count, 5)).astype(np.float32) for count in (400, 50))
    bounds, ranks = np.array([0, 300, 300, 303, 400]), np.array([10, 0, 3, 1])
    found = _distances(queries, np.ascontiguousarray(points.T), bounds, ranks)
    assert np.isinf(found[:, 1]).all()
    for group in (0, 2, 3):
        tree = KDTree(points[bounds[group] : bounds[group + 1]])
        expected = tree.query(queries, [ranks[group]])[0][:, 0]
        np.testing.assert_allclose(found[:, group], expected, rtol=1e-5)


@pytest.fixture(scope="module")
def ruled(cart_model):
    """The support of a log in which the first action is taken only where x is above 0."""
    rng = np.random.default_rng(0)
    states = rng.uniform(-1, 1, (1_500, 2))
    action = np.where(states[:, 0] > 0, 0, rng.integers(1, 3, 1_500))
    return Support(cart_model.fit_.unit(0), states, action, np.ones(1_500), rng), states, action


def test_distances_are_to_each_actions_own_rows(ruled):
    support, states, action = ruled
    queries = np.random.default_rng(1).uniform(-1.5, 1.5, (200, 2))
    for one, found in enumerate(support.distances(queries).T):
        tree = KDTree(support._place(states[action == one]))
        expected = tree.query(support._place(queries), [NEIGHBOUR])[0][:, 0]
        np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_the_learned_novelty_follows_the_exact_one(ruled):
    support, states, action = ruled
    learned, exact = support(states), support.novelty(support.distances(states))
    assert learned[np.arange(len(states)), action].mean() < 0.02 * exact.mean()
    assert spearmanr(learned[exact > 0.05], exact[exact > 0.05])[0] > 0.95
    assert learned.mean() == pytest.approx(exact.mean(), rel=0.2)
