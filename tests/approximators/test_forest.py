import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesRegressor

from headstart.approximators.forest import Forest, ForestRegression
from headstart.approximators.forest.regression import QUORUM_SHARE


def path_to_leaf(trees, root, state):
    path = [root]
    while trees.child[path[-1]] != path[-1]:
        node = path[-1]
        path.append(trees.child[node] + (state[trees.column[node]] > trees.threshold[node]))
    return path


def literal_value(regression, targets, root, state, group, without=None):
    """The module's formula, node by node from the root."""
    paths = [path_to_leaf(regression.trees, root, row) for row in regression.features]
    value = 0
    for node in path_to_leaf(regression.trees, root, state):
        rows = [i for i, path in enumerate(paths) if node in path and i != without]
        rows = [i for i in rows if regression.group[i] == group]
        count, total = regression.weight[rows].sum(), regression.weight[rows] @ targets[rows]
        quorum = count if node == root else max(count, QUORUM_SHARE * regression.leaf_size)
        value = (total + (quorum - count) * value) / quorum
    return value


@pytest.fixture
def small():
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(60, 3)), rng.normal(size=(60, 2))
    group, weight = rng.integers(3, size=60), rng.uniform(0.2, 2, 60)
    regression = ForestRegression(features, rng, group=group, n_groups=3, weight=weight)
    regression.grow(targets, 6, 8)
    return regression, targets


def test_weighted_groups_and_outputs_match_the_literal_formula(small):
    regression, targets = small
    state, roots = np.array([0.3, -0.2, 1.0]), regression.trees.bounds[:-1]
    expected = [
        np.mean([literal_value(regression, targets, root, state, group) for root in roots], axis=0)
        for group in range(3)
    ]
    np.testing.assert_allclose(regression.fit(targets)(state[None])[0], np.ravel(expected))


def test_held_out_predictions_ignore_the_row_itself(small):
    regression, targets = small
    changed = targets.copy()
    changed[7] += 100
    before, after = regression.held_out(targets), regression.held_out(changed)
    np.testing.assert_allclose(after[7], before[7], atol=1e-9)
    assert np.abs(after - before).max() > 1


@given(st.integers(0, 10**6), st.integers(1, 80), st.sampled_from([1, 4, 32]))
def test_values_stay_within_the_targets(seed, n_rows, leaf_size):
    rng = np.random.default_rng(seed)
    features, targets = rng.integers(4, size=(n_rows, 2)) * 1.0, rng.normal(size=n_rows)
    forest = ForestRegression(features, rng).regress(targets, 3, leaf_size)
    values = forest(rng.normal(size=(20, 2)) * 5)
    assert targets.min() - 1e-12 <= values.min() <= values.max() <= targets.max() + 1e-12


def test_neighbouring_doubles_are_told_apart():
    features = 1e9 + np.spacing(1e9) * np.arange(4).repeat(2)[:, None]
    regression = ForestRegression(features, np.random.default_rng(0))
    regression.grow(np.arange(4.0).repeat(2), 4, 1, on_all_rows=True)
    predicted = regression.fit(np.arange(4.0).repeat(2))(features)
    np.testing.assert_array_equal(predicted[::2, 0], np.arange(4))


def test_a_thin_tail_keeps_its_own_values():
    rng = np.random.default_rng(0)
    x = rng.exponential(size=5000)
    forest = ForestRegression(x[:, None], rng).regress(x, leaf_size=10)
    assert forest(np.array([[x.max()]]))[0, 0] > np.sort(x)[-6]


def test_is_as_accurate_as_scikit_learn_and_smooths_noise_more():
    rng = np.random.default_rng(0)
    features, unseen = rng.random((2, 2000, 4))
    truth = lambda x: np.sin(6 * x[:, 0]) + (x[:, 1] > 0.5)  # noqa: E731
    sizes = []
    for noise in (0.05, 1.0):
        targets = truth(features) + noise * rng.normal(size=2000)
        regression = ForestRegression(features, rng)
        ours = regression.regress(targets)(unseen)[:, 0]
        theirs = ExtraTreesRegressor(24, min_samples_split=5, random_state=0).fit(features, targets)
        assert np.std(ours - truth(unseen)) < 1.5 * np.std(theirs.predict(unseen) - truth(unseen))
        sizes.append(regression.leaf_size)
    assert sizes[1] >= 4 * sizes[0]


def test_a_sum_of_forests_predicts_the_sum(small):
    regression, targets = small
    wide = regression.fit(targets)
    narrow = ForestRegression(regression.features, regression.rng).regress(targets[:, 0], 3, 4)
    states = regression.features
    np.testing.assert_allclose(Forest.add([wide, narrow])(states), wide(states) + narrow(states))
