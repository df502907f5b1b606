import numpy as np
import pytest
from scipy.optimize import check_grad
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from headstart import TransferFQI, Transitions
from headstart.approximators.forest import Forest
from headstart.approximators.gaussian_kernel import KernelFeatures
from headstart.transfer.samples.methods import METHODS
from headstart.transfer.samples.rivals import gaussian_process as gp
from headstart.transfer.samples.rivals.importance import log_expected_weight

STATES = np.linspace(-0.9, 0.9, 19)[:, None]


def task(n_rows, seed, *, push=1.0, bonus=0.0, ends=False):
    """Action 1 pays sin(3s) plus a bonus, and action 0 nothing."""
    rng = np.random.default_rng(seed)
    state, action = rng.uniform(-1, 1, n_rows), rng.integers(2, size=n_rows)
    after = state + np.where(state > 0, push, 1) * (action - 0.5) + rng.normal(0, 0.05, n_rows)
    reward = action * (np.sin(3 * state) + bonus) + rng.normal(0, 0.05, n_rows)
    return Transitions(state, action, reward, after, np.full(n_rows, ends))


def fit(method, target, **sources):
    model = TransferFQI(0.5, method=method, safe=False, replay=False, random_state=0)
    return model.fit(target, sources)


def test_the_expected_weight_is_the_mean_of_the_density_ratio():
    rng = np.random.default_rng(0)
    means_t, means_s = rng.normal(0.2, 0.5, 10**6), rng.normal(-0.1, 0.3, 10**6)
    sampled = (norm.pdf(0.4, means_t, 0.8) / norm.pdf(0.4, means_s, 1.1)).mean()
    found = log_expected_weight(0.4, (0.2, 0.5**2, 0.8**2), (-0.1, 0.3**2, 1.1**2))
    assert np.exp(found) == pytest.approx(sampled, rel=0.005)


def test_the_gaussian_process_matches_scikit_learns():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 2))
    y = np.sin(2 * x[:, 0]) + rng.normal(0, 0.1, 100)
    assert (
        check_grad(*(lambda v, i=i: gp.evidence_loss(v, [(x, y)])[i] for i in (0, 1)), [0, 1, -2])
        < 1e-4
    )
    lengths = gp.fit_lengths([(x, y)], rng)
    assert lengths[1] > 5 * lengths[0]
    features = KernelFeatures(x, lengths, 128, rng)(x)
    process = gp.Process(features, y)
    assert process.noise == pytest.approx(0.01, rel=0.4)
    exact = max(
        (
            GaussianProcessRegressor(
                process.noise / ratio * RBF(lengths), alpha=process.noise, optimizer=None
            ).fit(x, y - y.mean())
            for ratio in gp.NOISE_RATIOS
        ),
        key=lambda model: model.log_marginal_likelihood_value_,
    )
    mean, deviation = exact.predict(x, return_std=True)
    assert process.predict(features)[0] == pytest.approx(mean + y.mean(), abs=1e-3)
    assert process.predict(features)[1] == pytest.approx(deviation**2, rel=0.02)


def test_importance_weights_keep_the_region_that_matches():
    source = task(600, 1, push=-1)
    weight = fit("importance", task(100, 0), half=source).sources_["half"].weight
    assert weight[source.state[:, 0] < -0.2].mean() > 0.5
    assert weight[source.state[:, 0] > 0.2].mean() < 0.05


def test_shared_dynamics_pays_the_targets_rewards():
    rows = fit("shared-dynamics", task(150, 0), other=task(500, 1, bonus=5)).transitions_
    assert len(rows) == 650
    assert np.abs(rows.reward - rows.action * np.sin(3 * rows.state[:, 0])).mean() < 0.1


@pytest.mark.parametrize("method", ["task-column", "target-correction"])
def test_a_sources_offset_is_removed_and_the_result_can_be_stored(method):
    def error(model):
        return np.abs(model.q_values(STATES)[:, 1] - np.sin(3 * STATES[:, 0])).mean()

    target, source = task(100, 0, ends=True), task(1500, 1, bonus=1, ends=True)
    model = fit(method, target, off=source)
    assert error(model) < 0.4 * error(fit("pool", target, off=source))
    stored = Forest.from_arrays(model.policy_.q_function.to_arrays(), 1, 2)
    assert stored(STATES) == pytest.approx(model.q_values(STATES))


@pytest.mark.parametrize("method", [name for name in METHODS if name != "auto"])
@pytest.mark.parametrize("n_target_rows", [0, 1, 40])
def test_every_method_copes_with_awkward_logs(method, n_target_rows):
    """Categories, gaps, a constant column, zero weights, a one-row source, a foreign action."""

    def log(n_rows, actions):
        rng = np.random.default_rng(n_rows)
        state = {
            "kind": rng.choice(["a", "b"], n_rows),
            "level": rng.choice([1, 2, np.nan], n_rows),
            "fixed": np.ones(n_rows),
        }
        action, weight = np.resize(actions, n_rows), np.arange(n_rows) % 5 != 4
        ends = np.arange(n_rows) % 7 == 6
        return Transitions(state, action, action == "go", state, ends, weight=weight)

    if method == "alone" and not n_target_rows:
        return
    target = log(40, ["go", "wait"])[:n_target_rows]
    sources = {"big": log(200, ["go", "wait", "hop"]), "tiny": log(1, ["wait"])}
    model = fit(method, target, **sources)
    values = model.q_values({"kind": ["a"], "level": [1], "fixed": [1]})[0]
    assert np.isfinite(values).all()
    assert values[list(model.actions_).index("go")] == values.max()
    assert [use.rows for use in model.sources_.values()] == [200, 1]
